// SPDX-License-Identifier: MIT
#pragma once

#include "base/fd.hpp"

#include <chrono>
#include <optional>

namespace perfattach {

// Wakes one waiting thread when a file descriptor becomes ready, or another thread calls wake().
class Waker {
public:
    Waker();

    // Edge-triggered, so an event that has hung up does not wake the thread forever. `fd` may be
    // closed at any time.
    void watch(int fd) const;
    void wake() const;
    // It is readable while wait() would return at once.
    const Fd &fd() const { return epoll_; }
    void wait(std::optional<std::chrono::milliseconds> timeout) const;

private:
    Fd epoll_;
    Fd eventfd_;
};

} // namespace perfattach
