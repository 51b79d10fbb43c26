// SPDX-License-Identifier: MIT
#pragma once

#include "cli/stat/cgroup_meter.hpp"

#include <set>

namespace perfattach::cli {

// stat --each-cgroup for people: a line for each cgroup with the busiest first, and a column for
// each event and metric.
class CgroupTable {
public:
    CgroupTable(const StatOptions &options, std::span<const perf_set_event> events,
                std::span<const perfattach_metric> metrics)
        : options_(options), events_(events), metrics_(metrics) {}

    // Uses at most `most_lines` lines, and says how many it leaves out.
    std::string text(std::span<const CgroupReading> cgroups, std::chrono::duration<double> time,
                     size_t most_lines);

private:
    std::vector<std::string> cells(const PlaceReading &place);
    std::string cell(const std::string &number, uint32_t state, uint32_t flags, bool is_idle,
                     const std::string &cause);
    std::string legend() const;

    const StatOptions &options_;
    std::span<const perf_set_event> events_;
    std::span<const perfattach_metric> metrics_;
    std::set<std::pair<std::string, std::string>> marks_; // of one table, with their meanings
    LeftOut left_out_;
};

} // namespace perfattach::cli
