// SPDX-License-Identifier: MIT
#pragma once

#include "profiler/sample.hpp"

#include <map>

namespace perfattach {

// Makes each thread's stacks in a wall-clock profile add up to its exact time in each state.
//
// Where the samples miss that time by no more than chance explains, they are scaled to it. More can
// be missing if samples were lost or could not be taken. That time is not spread over stacks that
// it may not belong to, but is left over.
class ThreadTotals {
public:
    // Where threads are merged, this stands for all of them.
    struct Thread {
        pid_t pid;
        pid_t tid;
        bool is_idle;

        auto operator<=>(const Thread &) const = default;
    };

    struct LeftOver {
        uint32_t task;
        bool is_idle;
        ThreadState state;
        uint64_t time;
    };

    bool has(Thread thread) const { return threads_.contains(thread); }
    bool empty() const { return threads_.empty(); }
    // `task` is the caller's index for the thread's latest name and cgroup.
    void add(Thread thread, uint32_t task, const WallClockPart &totals);

    // Pass every stack to the first, and then every stack to the second.
    void count(Thread thread, ThreadState state, const Values &values);
    // Returns the running time that belongs to the wakeups from a blocked stack.
    uint64_t scale(Thread thread, ThreadState state, Values &values) const;
    std::vector<LeftOver> left_over() const;

private:
    struct InState {
        uint64_t time = 0;
        uint64_t period = 0;
        bool is_polled = false;
        Values sampled{};

        bool is_explained() const;
    };

    struct Entry {
        uint32_t task = 0;
        std::array<InState, state_count> states;

        uint64_t wakeup_time() const;
        // Without the time of wakeups.
        InState in(ThreadState state) const;
    };

    std::map<Thread, Entry> threads_;
};

} // namespace perfattach
