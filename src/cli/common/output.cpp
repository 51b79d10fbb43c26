// SPDX-License-Identifier: MIT
#include "cli/common/output.hpp"

#include "cli/common/failure.hpp"
#include "cli/common/replacement.hpp"
#include "cli/common/text.hpp"

#include <fcntl.h>
#include <poll.h>
#include <sys/ioctl.h>
#include <sys/stat.h>

#include <cerrno>
#include <csignal>
#include <sys/mman.h>

namespace perfattach::cli {
namespace {

bool is_same_file(int one, int other) {
    struct stat first{};
    struct stat second{};
    return fstat(one, &first) == 0 && fstat(other, &second) == 0 && first.st_dev == second.st_dev &&
           first.st_ino == second.st_ino;
}

} // namespace

Output::Output(const std::optional<std::string> &path, int stream) {
    if (!path || *path == "-") {
        stream = path ? STDOUT_FILENO : stream;
        name_ = stream == STDOUT_FILENO ? "stdout" : "stderr";
        fd_ = checked(fcntl(stream, F_DUPFD_CLOEXEC, STDERR_FILENO + 1));
    } else {
        constexpr int flags = O_WRONLY | O_CREAT | O_CLOEXEC | O_NOCTTY;
        name_ = in_quotes(*path);
        path_ = *path;
        fd_ = Fd(open(path->c_str(), flags | O_EXCL, 0666));
        is_unused_new_file_ = static_cast<bool>(fd_);
        if (!fd_) {
            fd_ = checked(open(path->c_str(), flags, 0666));
        }
        if (struct stat status{}; fstat(fd_.get(), &status) != 0 || !S_ISREG(status.st_mode)) {
            return;
        }
        // If the path is an alias such as /dev/stdout, write through the stream. Otherwise the file
        // would get a separate offset, and its contents would be replaced.
        for (const int standard : {STDOUT_FILENO, STDERR_FILENO}) {
            if (is_same_file(fd_.get(), standard)) {
                fd_ = checked(fcntl(standard, F_DUPFD_CLOEXEC, STDERR_FILENO + 1));
                return;
            }
        }
        pending_contents_ = checked(memfd_create("perfattach-output", MFD_CLOEXEC));
    }
}

Output::~Output() {
    if (is_unused_new_file_) {
        unlink(path_.c_str());
    }
}

size_t Output::terminal_lines() const {
    constexpr size_t usual = 24;
    winsize size{};
    return ioctl(fd_.get(), TIOCGWINSZ, &size) == 0 && size.ws_row > 0 ? size.ws_row : usual;
}

void Output::divert_stdout() const {
    if (is_same_file(fd_.get(), STDOUT_FILENO)) {
        dup2(STDERR_FILENO, STDOUT_FILENO);
    }
}

void Output::commit() {
    if (pending_contents_ && !replace_contents(path_, fd_, pending_contents_)) {
        fail();
    }
    pending_contents_ = Fd();
    is_unused_new_file_ = false;
}

void Output::write(std::string_view bytes) {
    while (!bytes.empty()) {
        const ssize_t written = ::write(target(), bytes.data(), bytes.size());
        if (written >= 0) {
            bytes.remove_prefix(static_cast<size_t>(written));
            continue;
        }
        pollfd room{fd_.get(), POLLOUT};
        if ((errno != EAGAIN || poll(&room, 1, -1) < 0) && errno != EINTR) {
            fail();
        }
    }
}

void Output::write_with(const std::function<int(int fd)> &writer) {
    if (const int result = writer(target()); result < 0) {
        errno = -result;
        fail();
    }
}

Fd Output::checked(int fd) const {
    if (fd < 0) {
        fail();
    }
    return Fd(fd);
}

void Output::fail() const {
    // Exit silently if the reader has closed the pipe, as head does.
    if (errno == EPIPE) {
        throw Failure("", exit_signal_base + SIGPIPE);
    }
    fail_with_errno("cannot write to " + name_);
}

} // namespace perfattach::cli
