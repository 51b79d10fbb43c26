// SPDX-License-Identifier: MIT
#pragma once

#include "cli/stat/cgroup_meter.hpp"

#include <map>

namespace perfattach::cli {

// stat --each-cgroup for people: a line for each cgroup with the busiest first, and a column for
// each event.
class CgroupTable {
public:
    CgroupTable(const StatOptions &options, std::span<const perf_set_event> events)
        : options_(options), events_(events) {}

    // Uses at most `most_lines` lines, and says how many it leaves out.
    std::string text(std::span<const CgroupReading> cgroups, std::chrono::duration<double> time,
                     size_t most_lines);

private:
    std::string cell(const StatRow &row);
    std::string legend() const;

    const StatOptions &options_;
    std::span<const perf_set_event> events_;
    std::map<std::string, std::string> marks_; // of one table, with their meanings
    LeftOut left_out_;
};

} // namespace perfattach::cli
