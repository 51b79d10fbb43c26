// SPDX-License-Identifier: MIT
#include "profiler/sinks/thread_totals.hpp"

#include "base/arithmetic.hpp"

#include <algorithm>
#include <cmath>

namespace perfattach {

// Within three standard deviations, if the samples were independent. A poll also takes a CPU from
// the threads that it looks at, and so misses some of their short waits.
bool ThreadTotals::InState::is_explained() const {
    const uint64_t sum = sampled[wall_time];
    const uint64_t by_chance = sum - sampled[exact_time];
    const double margin = (3 * static_cast<double>(period) * std::sqrt(sampled[sample_count] + 1)) +
                          static_cast<double>(is_polled ? by_chance : 0);
    return sum != 0 && (sum >= time || static_cast<double>(time - sum) <= margin);
}

// The scheduler counts a thread as running from its wakeup on, while its CPU is still leaving the
// idle task, which gets the samples. That time belongs where the thread waited.
uint64_t ThreadTotals::Entry::wakeup_time() const {
    constexpr uint64_t slowest_wakeup = 15'000;
    const InState &running = states[state_running];
    return std::min(running.time - std::min(running.time, running.sampled[wall_time]),
                    states[state_blocked].sampled[wakeups] * slowest_wakeup);
}

ThreadTotals::InState ThreadTotals::Entry::in(ThreadState state) const {
    InState sums = states[state];
    sums.time -= state == state_running ? wakeup_time() : 0;
    return sums;
}

void ThreadTotals::add(Thread thread, uint32_t task, const WallClockPart &totals) {
    Entry &entry = threads_[thread];
    entry.task = task;
    entry.states[state_blocked].is_polled |= totals.is_polled;
    for (size_t state = 0; state < state_count; state++) {
        entry.states[state].time += totals.times[state];
        entry.states[state].period = std::max(entry.states[state].period, totals.periods[state]);
    }
}

void ThreadTotals::count(Thread thread, ThreadState state, const Values &values) {
    if (const auto known = threads_.find(thread); known != threads_.end()) {
        add_values(known->second.states[state].sampled, values);
    }
}

uint64_t ThreadTotals::scale(Thread thread, ThreadState state, Values &values) const {
    const auto known = threads_.find(thread);
    if (known == threads_.end()) {
        return 0;
    }
    const InState sums = known->second.in(state);
    if (sums.is_explained()) {
        // Exact times stay as they are, if the others can make up the difference.
        const bool keeps_exact =
            sums.sampled[exact_time] < std::min(sums.time, sums.sampled[wall_time]);
        const uint64_t all_kept = keeps_exact ? sums.sampled[exact_time] : 0;
        const uint64_t kept = keeps_exact ? values[exact_time] : 0;
        values[wall_time] = kept + multiply_divide(values[wall_time] - kept, sums.time - all_kept,
                                                   sums.sampled[wall_time] - all_kept);
        values[event_weight] = state == state_running ? values[wall_time] : 0;
    }
    return values[wakeups] == 0 ? 0
                                : multiply_divide(known->second.wakeup_time(), values[wakeups],
                                                  sums.sampled[wakeups]);
}

std::vector<ThreadTotals::LeftOver> ThreadTotals::left_over() const {
    std::vector<LeftOver> parts;
    for (const auto &[thread, entry] : threads_) {
        for (const ThreadState state : {state_running, state_runnable, state_blocked}) {
            if (const InState sums = entry.in(state); sums.time != 0 && !sums.is_explained()) {
                parts.push_back(
                    {entry.task, thread.is_idle, state, sums.time - sums.sampled[wall_time]});
            }
        }
    }
    return parts;
}

} // namespace perfattach
