// SPDX-License-Identifier: MIT
#pragma once

#include <array>

namespace bench {

// NOLINTNEXTLINE(misc-no-recursion): that is the stack.
[[gnu::noinline]] inline void spin_below(int kilobytes) {
    std::array<volatile char, 1000> frame;
    frame[0] = 0;
    if (kilobytes > 1) {
        spin_below(kilobytes - 1);
    }
    for (int turn = kilobytes > 1 ? 1 : 100'000; turn > 0; turn--) {
        frame[1] = frame[0];
    }
}

/// Spins for a moment at each depth, as the worker's command `deep` does.
inline void spin_on_deep_stacks(int most_kilobytes) {
    for (int kilobytes = 1; kilobytes <= most_kilobytes; kilobytes++) {
        spin_below(kilobytes);
    }
}

} // namespace bench
