// SPDX-License-Identifier: MIT
#include "kernel/clock.hpp"

#include "kernel/host/threads.hpp"

namespace perfattach {

void pause_briefly() {
    const NoCancellation no_cancellation;
    const timespec moment{0, 100'000};
    nanosleep(&moment, nullptr);
}

} // namespace perfattach
