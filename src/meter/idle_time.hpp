// SPDX-License-Identifier: MIT
#pragma once

#include "meter/columns.hpp"
#include "meter/counter_table.hpp"

namespace perfattach {

// The idle task is in the root cgroup, so that cgroup's own events count the time that a CPU
// sleeps. This takes it out of the clocks. procfs gives it in steps of 10 ms, so such rows are
// marked as mixed.
class IdleTime {
public:
    IdleTime(const Kernel &kernel, const Columns &columns, size_t cpus);

    // The events count from now on.
    void resume();
    // Corrects a row for each CPU, of counts that have just been read.
    void take_out_of(std::span<Words> rows);

private:
    const Kernel &kernel_;
    const Columns &columns_;
    std::vector<uint64_t> last_;
    std::vector<uint64_t> slept_;
    std::vector<Words> corrected_;
};

} // namespace perfattach
