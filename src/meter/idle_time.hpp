// SPDX-License-Identifier: MIT
#pragma once

#include "meter/columns.hpp"
#include "meter/counter_table.hpp"

namespace perfattach {

// The idle task is in the root cgroup, so that cgroup's events count the time that a CPU is idle.
// This subtracts that time from the clocks. procfs reports it in steps of 10 ms, so the corrected
// rows are marked as mixed.
class IdleTime {
public:
    IdleTime(const Kernel &kernel, const Columns &columns, size_t cpus);

    // Call when the events start counting.
    void resume();
    // Corrects counts that have just been read. `rows` has one row for each CPU.
    void take_out_of(std::span<Words> rows);

private:
    const Kernel &kernel_;
    const Columns &columns_;
    std::vector<uint64_t> last_;
    std::vector<uint64_t> slept_;
    std::vector<Words> corrected_;
};

} // namespace perfattach
