// SPDX-License-Identifier: MIT
#include "cli/common/run.hpp"

#include "base/task_stat.hpp"
#include "cli/common/failure.hpp"

#include <fcntl.h>
#include <fmt/format.h>
#include <poll.h>
#include <sys/signalfd.h>
#include <sys/syscall.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <csignal>
#include <utility>

namespace perfattach::cli {
namespace {

using namespace std::chrono_literals;
using std::chrono::nanoseconds;

// How long a signalled command has to end before the results are printed without it.
constexpr auto grace = 1s;

// Before Linux 6.9 a thread has no pidfd, so its stat file is polled.
constexpr auto thread_check_interval = 20ms;

// The open file stays that of one thread, even if its id is used again.
bool thread_has_ended(const Fd &stat_file) {
    std::string text(1024, '\0');
    text.resize(std::max<ssize_t>(pread(stat_file.get(), text.data(), text.size(), 0), 0));
    const TaskStat stat(std::move(text));
    return stat.empty() || stat.text(TaskStat::state) == "Z";
}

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
    } else if (target_.is_task()) {
        watch_tasks();
    } else if (!target_.duration && isatty(STDERR_FILENO)) {
        tell("press Ctrl-C to finish");
    }
}

bool Run::begin_after(nanoseconds delay) {
    const nanoseconds duration = std::exchange(end_, nanoseconds::max());
    begin();
    const bool goes_on = wait_until(delay) && !signalled_;
    begin_ = Clock::now();
    end_ = goes_on ? duration : 0s;
    return goes_on;
}

void Run::watch_tasks() {
    for (const pid_t pid : target_.pids()) {
        if (const long fd = syscall(SYS_pidfd_open, pid, 0); fd >= 0) {
            pidfds_.emplace_back(static_cast<int>(fd));
        } else if (errno == EINVAL || errno == ENOENT) {
            throw Failure(fmt::format("{} is a thread, and -p takes the id of a process", pid));
        } else if (errno != ESRCH) {
            fail_with_errno(fmt::format("cannot watch for the end of process {}", pid));
        }
    }
    for (const pid_t tid : target_.tids) {
        const std::string path = fmt::format("/proc/{0}/task/{0}/stat", tid);
        if (Fd stat(open(path.c_str(), O_RDONLY | O_CLOEXEC)); stat) {
            thread_stats_.push_back(std::move(stat));
        } else if (errno != ENOENT && errno != ESRCH) {
            fail_with_errno(fmt::format("cannot watch for the end of thread {}", tid));
        }
    }
    tasks_ended_ = pidfds_.empty() && thread_stats_.empty();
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

bool Run::was_cut_short() {
    sleep(0s);
    return signalled_ || tasks_ended_;
}

int Run::finish() {
    if (!child_ || child_->is_held()) {
        return 0;
    }
    auto ending = command_ending();
    if (!ending && !signalled_) {
        timed_out_ = true;
        kill(child_->pid(), SIGTERM);
    }
    for (; !ending; ending = command_ending()) {
        sleep(nanoseconds::max());
    }
    if (timed_out_ && ending->signal == SIGTERM) {
        return 0;
    }
    return ending->signal != 0 ? exit_signal_base + ending->signal : ending->exit_code;
}

Run::Woken Run::sleep(nanoseconds time, int input) {
    // The kernel may oversleep a poll by 0.1% of its timeout, so long waits go in short steps.
    const nanoseconds step = thread_stats_.empty() ? nanoseconds(1s) : thread_check_interval;
    time = tasks_ended_ ? 0s : std::clamp<nanoseconds>(time, 0s, step);
    const timespec timeout{static_cast<time_t>(time / 1s), static_cast<long>((time % 1s).count())};
    const int process = pidfds_.empty() ? -1 : pidfds_.back().get();
    std::array<pollfd, 3> fds{
        {{signals_.get(), POLLIN, 0}, {process, POLLIN, 0}, {input, POLLIN, 0}}};
    if (ppoll(fds.data(), fds.size(), &timeout, nullptr) < 0 && errno != EINTR) {
        fail_with_errno("cannot wait");
    }
    signalfd_siginfo info{};
    if (fds[0].revents != 0 && read(signals_.get(), &info, sizeof info) == sizeof info &&
        info.ssi_signo != SIGCHLD) {
        on_signal(static_cast<int>(info.ssi_signo),
                  info.ssi_signo == SIGINT && info.ssi_code == SI_KERNEL);
    }
    if (fds[1].revents != 0) {
        pidfds_.pop_back();
        tasks_ended_ = pidfds_.empty();
    }
    while (!thread_stats_.empty() && thread_has_ended(thread_stats_.back())) {
        thread_stats_.pop_back();
        tasks_ended_ = thread_stats_.empty();
    }
    return tasks_ended_ ? Woken::by_exit : fds[2].revents != 0 ? Woken::by_input : Woken::otherwise;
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
