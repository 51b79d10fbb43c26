// SPDX-License-Identifier: MIT
#include "base/fd.hpp"

#include "base/error.hpp"

#include <fcntl.h>
#include <sys/eventfd.h>
#include <sys/resource.h>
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

size_t descriptor_limit() {
    rlimit limit{};
    getrlimit(RLIMIT_NOFILE, &limit);
    return std::min<rlim_t>(limit.rlim_cur, SIZE_MAX);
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

} // namespace perfattach
