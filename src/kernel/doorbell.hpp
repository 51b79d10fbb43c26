// SPDX-License-Identifier: MIT
#pragma once

#include "base/fd.hpp"

#include <chrono>
#include <optional>

namespace perfattach {

// Wakes one sleeping thread when a descriptor has news, or when another thread rings.
class Doorbell {
public:
    Doorbell();

    // It rings once for each wake-up, so an event that has hung up does not ring for ever. The
    // descriptor may be closed at any time.
    void listen_to(int fd) const;
    void ring() const;
    void wait(std::optional<std::chrono::milliseconds> timeout) const;

private:
    Fd epoll_;
    Fd bell_;
};

} // namespace perfattach
