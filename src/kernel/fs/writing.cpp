// SPDX-License-Identifier: MIT
#include "kernel/fs/writing.hpp"

#include "base/error.hpp"
#include "base/fd.hpp"

#include <fcntl.h>
#include <poll.h>
#include <unistd.h>

#include <csignal>

namespace perfattach {
namespace {

// Blocks a signal that a failed write sends to its thread.
class HeldSignal {
public:
    explicit HeldSignal(int number) {
        sigemptyset(&signal_);
        sigaddset(&signal_, number);
        pthread_sigmask(SIG_BLOCK, &signal_, &mask_before_);
        sigset_t pending;
        sigpending(&pending);
        was_pending_ = sigismember(&pending, number) == 1;
    }
    HeldSignal(const HeldSignal &) = delete;
    ~HeldSignal() { pthread_sigmask(SIG_SETMASK, &mask_before_, nullptr); }

    // A signal that was already pending is the host's, and ours has merged with it, so it stays.
    void discard() const {
        const timespec no_wait{};
        if (!was_pending_) {
            retry_if_interrupted([&] { return sigtimedwait(&signal_, nullptr, &no_wait); });
        }
    }

private:
    sigset_t signal_{};
    sigset_t mask_before_{};
    bool was_pending_ = false;
};

} // namespace

void write_all(int fd, std::string_view bytes) {
    const int flags = fcntl(fd, F_GETFL);
    if (flags < 0 || (flags & O_ACCMODE) == O_RDONLY) {
        throw Error(EBADF, PERFATTACH_REASON_INVALID_ARGUMENT,
                    "descriptor {} is not open for writing", fd);
    }
    const HeldSignal broken_pipe(SIGPIPE);
    const HeldSignal file_too_large(SIGXFSZ);
    while (!bytes.empty()) {
        const ssize_t written =
            retry_if_interrupted([&] { return write(fd, bytes.data(), bytes.size()); });
        if (written > 0) {
            bytes.remove_prefix(written);
            continue;
        }
        const int code = written == 0 ? ENOSPC : errno;
        // From a blocking socket, EAGAIN means that the caller's SO_SNDTIMEO has run out.
        if (code == EAGAIN && (flags & O_NONBLOCK)) {
            pollfd room{fd, POLLOUT, 0};
            poll(&room, 1, -1);
            continue;
        }
        if (code == EPIPE || code == EFBIG) {
            (code == EPIPE ? broken_pipe : file_too_large).discard();
        }
        throw system_error(code, fmt::format("write to descriptor {}", fd));
    }
}

} // namespace perfattach
