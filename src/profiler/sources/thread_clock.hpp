// SPDX-License-Identifier: MIT
#pragma once

#include "base/error.hpp"
#include "stream/wall_clock.hpp"

namespace perfattach {

// The scheduler's totals for one thread, at one time.
struct ThreadReading {
    uint64_t time = 0;
    uint64_t ran = 0;
    uint64_t waited = 0; // for a CPU
    uint64_t sleeps = 0; // changes if it has blocked
    bool is_blocked = false;
};

// Divides a thread's time between two readings among the states, so that nothing is left over.
class ThreadClock {
public:
    explicit ThreadClock(const ThreadReading &first) : last_(first), ran_(first.ran) {}

    // Returns the totals since the last call.
    WallClockPart advance(const ThreadReading &now);

private:
    ThreadReading last_; // its `ran` and `waited` are what has been handed out
    uint64_t ran_;
};

// The note for threads beyond the `most` that can be followed.
Error too_many_threads(size_t most);

} // namespace perfattach
