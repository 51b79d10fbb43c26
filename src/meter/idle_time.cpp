// SPDX-License-Identifier: MIT
#include "meter/idle_time.hpp"

#include "kernel/cpus.hpp"

namespace perfattach {

IdleTime::IdleTime(const Kernel &kernel, const Columns &columns, size_t cpus)
    : kernel_(kernel), columns_(columns), last_(cpus), slept_(cpus), corrected_(cpus) {
    resume();
}

void IdleTime::resume() {
    read_idle_times(kernel_, last_);
}

void IdleTime::take_out_of(std::span<Words> rows) {
    const std::vector<uint64_t> before = last_;
    resume();
    for (size_t cpu = 0; cpu < rows.size(); cpu++) {
        last_[cpu] = std::max(last_[cpu], before[cpu]);
        slept_[cpu] += last_[cpu] - before[cpu];
        for (const Column &column : columns_.all()) {
            const perf_set_event &event = column.description;
            if (!column.unsupported && event.type == PERF_TYPE_SOFTWARE &&
                (event.config == PERF_COUNT_SW_TASK_CLOCK ||
                 event.config == PERF_COUNT_SW_CPU_CLOCK)) {
                __u64 &time = rows[cpu][column.value];
                __u64 &so_far = corrected_[cpu][column.value];
                // The corrected time must never decrease.
                time = so_far = std::max(so_far, time - std::min<__u64>(time, slept_[cpu]));
                rows[cpu][columns_.mixed_word()] = slept_[cpu];
            }
        }
    }
}

} // namespace perfattach
