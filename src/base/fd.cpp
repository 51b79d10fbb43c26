// SPDX-License-Identifier: MIT
#include "base/fd.hpp"

#include "base/error.hpp"

#include <fcntl.h>
#include <sys/eventfd.h>
#include <unistd.h>

namespace perfattach {

Fd::Fd(int fd) : fd_(fd) {
    if (fd >= 0 && fd <= STDERR_FILENO) [[unlikely]] {
        if (const int copy = fcntl(fd, F_DUPFD_CLOEXEC, STDERR_FILENO + 1); copy >= 0) {
            close(std::exchange(fd_, copy));
        }
    }
}

Fd::~Fd() {
    if (fd_ >= 0) {
        close(fd_);
    }
}

Fd Fd::duplicate(int fd) {
    Fd copy(fcntl(fd, F_DUPFD_CLOEXEC, STDERR_FILENO + 1));
    if (!copy) {
        throw system_error(errno, "duplicate a descriptor");
    }
    return copy;
}

std::vector<Fd> spare_descriptors(size_t count, std::string_view action) {
    std::vector<Fd> spares(count);
    for (Fd &spare : spares) {
        if (spare = Fd(eventfd(0, EFD_CLOEXEC)); !spare) {
            throw system_error(errno, action);
        }
    }
    return spares;
}

StandardStreamsHeld::StandardStreamsHeld() {
    int fd = -1;
    // Reads and writes fail on an O_PATH descriptor just as they do on a closed one.
    while ((fd = open("/", O_PATH | O_CLOEXEC)) >= 0 && fd <= STDERR_FILENO) {
        held_.set(fd);
    }
    const Fd one_too_many(fd);
}

StandardStreamsHeld::~StandardStreamsHeld() {
    for (int fd = 0; fd <= STDERR_FILENO; fd++) {
        if (held_[fd]) {
            close(fd);
        }
    }
}

} // namespace perfattach
