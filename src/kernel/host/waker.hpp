// SPDX-License-Identifier: MIT
#pragma once

#include "base/fd.hpp"

#include <chrono>
#include <optional>

namespace perfattach {

// Wakes one sleeping thread when a descriptor has news, or when another thread rings.
class Waker {
public:
    Waker();

    // It rings once for each wake-up, so an event that has hung up does not ring for ever. The
    // descriptor may be closed at any time.
    void watch(int fd) const;
    void wake() const;
    void wait(std::optional<std::chrono::milliseconds> timeout) const;

private:
    Fd epoll_;
    Fd eventfd_;
};

} // namespace perfattach
