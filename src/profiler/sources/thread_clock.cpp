// SPDX-License-Identifier: MIT
#include "profiler/sources/thread_clock.hpp"

#include <algorithm>
#include <utility>

namespace perfattach {

WallClockPart ThreadClock::advance(const ThreadReading &now) {
    // The totals are read a little after `time`. What does not fit is carried over.
    uint64_t left = std::max(now.time, last_.time) - last_.time;
    const auto take = [&](uint64_t total, uint64_t &handed_out) {
        const uint64_t part = std::min(std::max(total, handed_out) - handed_out, left);
        handed_out += part;
        left -= part;
        return part;
    };
    WallClockPart totals{.role = WallClockPart::Role::totals};
    totals.times[state_running] = take(now.ran, last_.ran);
    totals.times[state_runnable] = take(now.waited, last_.waited);
    // In a thread that never blocked, the rest went to interrupts or to the hypervisor.
    const bool has_blocked = last_.is_blocked || now.is_blocked || now.sleeps != last_.sleeps;
    totals.times[has_blocked ? state_blocked : state_running] += left;
    totals.is_idle = std::exchange(ran_, now.ran) == now.ran && now.is_blocked;
    last_ = {std::max(now.time, last_.time), last_.ran, last_.waited, now.sleeps, now.is_blocked};
    return totals;
}

Error too_many_threads(size_t most) {
    return {ENOMEM, PERFATTACH_REASON_LIMIT,
            "the waits of some threads are missing, as the memory budget has room for {}; raise it",
            most};
}

} // namespace perfattach
