// SPDX-License-Identifier: MIT
#include "cli/common/child.hpp"

#include "cli/common/failure.hpp"
#include "cli/common/text.hpp"

#include <fmt/format.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/wait.h>

#include <array>
#include <cerrno>
#include <csignal>
#include <cstring>

namespace perfattach::cli {
namespace {

// What this process changes for itself after its first fork, and a later command must not inherit.
class OriginalSettings {
public:
    OriginalSettings() {
        sigprocmask(SIG_BLOCK, nullptr, &mask_);
        sigaction(SIGCHLD, nullptr, &on_child_);
        getrlimit(RLIMIT_NOFILE, &fd_limit_);
    }

    void restore() const {
        setrlimit(RLIMIT_NOFILE, &fd_limit_);
        sigaction(SIGCHLD, &on_child_, nullptr);
        sigprocmask(SIG_SETMASK, &mask_, nullptr);
    }

private:
    sigset_t mask_{};
    struct sigaction on_child_{};
    rlimit fd_limit_{};
};

[[noreturn]] void exec_when_released(int gate, char *const *arguments) {
    char go = 0;
    if (read(gate, &go, sizeof go) == sizeof go) {
        execvp(arguments[0], arguments);
        const int code = errno;
        send(gate, &code, sizeof code, MSG_NOSIGNAL);
    }
    _exit(exit_cannot_run);
}

} // namespace

Child::Child(std::vector<std::string> words) : name_(words.at(0)) {
    std::vector<char *> arguments(words.size() + 1);
    for (size_t i = 0; i < words.size(); ++i) {
        arguments[i] = words[i].data();
    }
    std::array<int, 2> ends{};
    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends.data()) != 0) {
        fail_with_errno("cannot start the command");
    }
    gate_ = Fd(ends[0]);
    const Fd childs_end(ends[1]);
    static const OriginalSettings original;
    pid_ = fork();
    if (pid_ < 0) {
        fail_with_errno("cannot start the command");
    }
    if (pid_ == 0) {
        gate_ = Fd();
        original.restore();
        exec_when_released(childs_end.get(), arguments.data());
    }
    // If SIGCHLD was inherited as ignored, the kernel would discard the exit status.
    (void)std::signal(SIGCHLD, SIG_DFL);
}

Child::~Child() {
    kill(pid_, is_held() ? SIGKILL : SIGTERM);
    waitpid(pid_, nullptr, is_held() ? 0 : WNOHANG);
}

void Child::release() {
    const char go = 1;
    int code = 0;
    send(gate_.get(), &go, sizeof go, MSG_NOSIGNAL);
    if (read(gate_.get(), &code, sizeof code) == sizeof code) {
        const bool searched = code == ENOENT && name_.find('/') == std::string::npos;
        throw Failure(fmt::format("cannot run {}: {}", in_quotes(name_),
                                  searched ? "command not found" : std::strerror(code)),
                      code == ENOENT ? exit_not_found : exit_cannot_run);
    }
    gate_ = Fd();
}

std::optional<Child::Ending> Child::ending() const {
    siginfo_t info{};
    rusage usage{};
    // The syscall returns the resource usage, which libc's waitid() does not.
    if (syscall(SYS_waitid, P_PID, pid_, &info, WEXITED | WNOHANG | WNOWAIT, &usage) != 0) {
        fail_with_errno("cannot wait for the command");
    }
    if (info.si_pid == 0) {
        return std::nullopt;
    }
    return info.si_code == CLD_EXITED ? Ending{info.si_status, 0, usage}
                                      : Ending{0, info.si_status, usage};
}

} // namespace perfattach::cli
