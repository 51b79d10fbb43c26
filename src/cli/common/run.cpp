// SPDX-License-Identifier: MIT
#include "cli/common/run.hpp"

#include "cli/common/failure.hpp"

#include <poll.h>
#include <sys/signalfd.h>
#include <sys/syscall.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <csignal>

namespace perfattach::cli {
namespace {

using namespace std::chrono_literals;
using std::chrono::nanoseconds;

// How long a signalled command has to end before the results are printed without it.
constexpr auto grace = 1s;

bool is_ignored(int number) {
    struct sigaction action{};
    return sigaction(number, nullptr, &action) == 0 && action.sa_handler == SIG_IGN;
}

Fd take_signals() {
    sigset_t signals;
    sigemptyset(&signals);
    for (const int number : {SIGINT, SIGTERM, SIGCHLD, SIGPIPE}) {
        sigaddset(&signals, number);
    }
    // A blocked signal is queued even if it is ignored, which would defeat nohup.
    if (!is_ignored(SIGHUP)) {
        sigaddset(&signals, SIGHUP);
    }
    sigprocmask(SIG_BLOCK, &signals, nullptr);
    Fd fd(signalfd(-1, &signals, SFD_CLOEXEC));
    if (!fd) {
        fail_with_errno("cannot watch for signals");
    }
    return fd;
}

// A set needs a file descriptor for each event on each CPU or thread.
void raise_fd_limit() {
    rlimit limit{};
    if (getrlimit(RLIMIT_NOFILE, &limit) == 0) {
        limit.rlim_cur = limit.rlim_max;
        setrlimit(RLIMIT_NOFILE, &limit);
    }
}

} // namespace

Run::Run(const Target &target)
    : target_(target), end_(target.duration.value_or(nanoseconds::max())) {
    // Fork first, so that the command inherits neither the signal mask nor the raised limit.
    if (!target.command.empty()) {
        child_.emplace(target.command);
    }
    signals_ = take_signals();
    raise_fd_limit();
}

pid_t Run::target_pid() const {
    return child_ && target_.kind() == Target::Kind::command ? child_->pid() : target_.pid;
}

void Run::begin() {
    begin_ = Clock::now();
    if (child_) {
        child_->release();
    } else if (target_.pid != 0) {
        const long fd = syscall(SYS_pidfd_open, target_.pid, 0);
        if (fd >= 0) {
            process_ = Fd(static_cast<int>(fd));
        } else if (errno == ESRCH) {
            end_ = 0s;
        } else {
            fail_with_errno("cannot watch for the end of process " + std::to_string(target_.pid));
        }
    } else if (!target_.duration && isatty(STDERR_FILENO)) {
        tell("press Ctrl-C to finish");
    }
}

bool Run::wait_until(nanoseconds since_begin, int input) {
    // Poll once for a signal, even if the deadline has passed.
    for (;;) {
        const Woken woken = sleep(std::min(since_begin, end_) - elapsed(), input);
        if (woken == Woken::by_exit || command_ending()) {
            return false;
        }
        if (const nanoseconds now = elapsed();
            woken == Woken::by_input || now >= std::min(since_begin, end_)) {
            return now < end_;
        }
    }
}

std::optional<Child::Ending> Run::command_ending() const {
    return child_ ? child_->ending() : std::nullopt;
}

int Run::finish() {
    if (!child_) {
        return 0;
    }
    auto ending = command_ending();
    const bool timed_out = !ending && !signalled_;
    if (timed_out) {
        kill(child_->pid(), SIGTERM);
    }
    for (; !ending; ending = command_ending()) {
        sleep(nanoseconds::max());
    }
    if (timed_out && ending->signal == SIGTERM) {
        return 0;
    }
    return ending->signal != 0 ? exit_signal_base + ending->signal : ending->exit_code;
}

Run::Woken Run::sleep(nanoseconds time, int input) {
    // The kernel may oversleep a poll by 0.1% of its timeout, so long waits go in short steps.
    time = std::clamp<nanoseconds>(time, 0s, 1s);
    const timespec timeout{static_cast<time_t>(time / 1s), static_cast<long>((time % 1s).count())};
    std::array<pollfd, 3> fds{
        {{signals_.get(), POLLIN, 0}, {process_.get(), POLLIN, 0}, {input, POLLIN, 0}}};
    if (ppoll(fds.data(), fds.size(), &timeout, nullptr) < 0 && errno != EINTR) {
        fail_with_errno("cannot wait");
    }
    signalfd_siginfo info{};
    if (fds[0].revents != 0 && read(signals_.get(), &info, sizeof info) == sizeof info &&
        info.ssi_signo != SIGCHLD) {
        on_signal(static_cast<int>(info.ssi_signo),
                  info.ssi_signo == SIGINT && info.ssi_code == SI_KERNEL);
    }
    return fds[1].revents != 0   ? Woken::by_exit
           : fds[2].revents != 0 ? Woken::by_input
                                 : Woken::otherwise;
}

void Run::on_signal(int number, bool from_terminal) {
    signalled_ = true;
    end_ = std::min(end_, elapsed() + (child_ ? grace : 0s));
    if (!child_) {
        return;
    }
    // A script's background jobs ignore SIGINT, and the command has inherited that, so send
    // SIGTERM. Do not forward the terminal's Ctrl-C: the command already has it, and a second
    // SIGINT would cut its clean-up short.
    if (is_ignored(number)) {
        kill(child_->pid(), SIGTERM);
    } else if (!from_terminal) {
        kill(child_->pid(), number);
    }
}

} // namespace perfattach::cli
