// SPDX-License-Identifier: MIT
#include "profile/wall_filter.hpp"

#include <unordered_map>

namespace perfattach {

void mark_parked_threads(Profile &profile) {
    constexpr uint64_t millisecond = 1'000'000;
    struct Sums {
        uint64_t all = 0;
        uint64_t running = 0;
        bool has_long_wait = false;
    };
    std::unordered_map<int32_t, Sums> threads;
    for (const Profile::Stack &stack : profile.stacks) {
        // A process's first thread is no pool's, and merged threads cannot be told apart.
        if (const Profile::Task &task = profile.tasks[stack.task];
            task.tid != task.pid && task.tid != 0) {
            Sums &sums = threads[task.tid];
            sums.all += stack.values[wall_time];
            sums.running += stack.values[event_weight];
            sums.has_long_wait |= stack.state == state_blocked && stack.values[sample_count] == 1 &&
                                  stack.values[wall_time] >= profile.duration_ns / 10 * 9;
        }
    }
    for (Profile::Stack &stack : profile.stacks) {
        if (const auto known = threads.find(profile.tasks[stack.task].tid);
            known != threads.end()) {
            const Sums &sums = known->second;
            const bool started_or_ended = sums.all + (millisecond / 100) < profile.duration_ns;
            stack.is_idle |= started_or_ended && sums.has_long_wait && sums.running < millisecond;
        }
    }
}

void keep_only(Profile &profile, uint32_t states, bool idle_threads) {
    std::erase_if(profile.stacks, [&](const Profile::Stack &stack) {
        return (bit_of(stack.state) & states) == 0 || (stack.is_idle && !idle_threads);
    });
    profile.add_up();
}

} // namespace perfattach
