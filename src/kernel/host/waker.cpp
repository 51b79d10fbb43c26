// SPDX-License-Identifier: MIT
#include "kernel/host/waker.hpp"

#include "base/error.hpp"

#include <sys/epoll.h>
#include <sys/eventfd.h>

#include <array>

namespace perfattach {
namespace {

Fd checked_fd(int fd) {
    if (fd < 0) {
        throw system_error(errno, "make a descriptor to wait on");
    }
    return Fd(fd);
}

} // namespace

Waker::Waker()
    : epoll_(checked_fd(epoll_create1(EPOLL_CLOEXEC))),
      eventfd_(checked_fd(eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK))) {
    watch(eventfd_.get());
}

void Waker::watch(int fd) const {
    epoll_event interest{.events = EPOLLIN | EPOLLET};
    if (epoll_ctl(epoll_.get(), EPOLL_CTL_ADD, fd, &interest) != 0 && errno != EEXIST) {
        throw system_error(errno, "wait on a ring buffer");
    }
}

void Waker::wake() const {
    eventfd_write(eventfd_.get(), 1);
}

void Waker::wait(std::optional<std::chrono::milliseconds> timeout) const {
    std::array<epoll_event, 64> events;
    epoll_wait(epoll_.get(), events.data(), events.size(),
               timeout ? static_cast<int>(timeout->count()) : -1);
}

} // namespace perfattach
