// SPDX-License-Identifier: MIT
#pragma once

#include "set/context.hpp"

namespace perfattach {

// Measures duration_time, user_time and system_time, for which the kernel has no events.
class ToolClock {
public:
    // In nanoseconds, by ToolEvent.
    using Times = std::array<uint64_t, 3>;

    // Returns why procfs or the cgroup does not give the CPU times of this scope, if so.
    static std::optional<Error> why_no_cpu_times(const Context &context);

    ToolClock(const Context &context, bool reads_cpu_times);

    // Adds what has passed since the last call, if the set was counting meanwhile.
    void update(bool was_counting);
    const Times &totals() const { return totals_; }
    // Whether the target went before its last CPU times could be read.
    bool is_partial() const { return is_partial_; }

private:
    using CpuTimes = std::pair<uint64_t, uint64_t>; // user and system

    std::optional<CpuTimes> read_cpu_times();
    std::optional<CpuTimes> read_task_times();

    const Context &context_;
    bool reads_cpu_times_;
    std::string cgroup_stat_;
    std::string start_time_; // of the task, which tells it from a later one with its id
    Times last_{};
    Times totals_{};
    bool is_partial_ = false;
};

} // namespace perfattach
