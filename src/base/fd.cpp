// SPDX-License-Identifier: MIT
#include "base/fd.hpp"

#include "base/error.hpp"

#include <fcntl.h>
#include <unistd.h>

namespace perfattach {

Fd::~Fd() {
    if (fd_ >= 0) {
        close(fd_);
    }
}

Fd Fd::duplicate(int fd) {
    // Above stdio: libbpf takes fd 0 for "none", and a host that closed stdout may still write it.
    Fd copy(fcntl(fd, F_DUPFD_CLOEXEC, STDERR_FILENO + 1));
    if (!copy) {
        throw system_error(errno, "duplicate a descriptor");
    }
    return copy;
}

} // namespace perfattach
