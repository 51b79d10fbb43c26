// SPDX-License-Identifier: MIT
#pragma once

#include "cli/common/target.hpp"

#include <cstdint>

namespace perfattach::cli {

enum class RowsPer : uint8_t { target, cpu, core, socket, thread };

struct StatOptions {
    Target target;
    std::vector<std::string> events;
    std::vector<std::string> metrics;
    std::optional<std::string> each_cgroup;
    uint32_t max_cgroups = 0;
    RowsPer rows_per = RowsPer::target;
    std::optional<std::chrono::nanoseconds> delay;
    std::optional<std::chrono::nanoseconds> interval;
    uint32_t repeat = 0; // 0 without -r.
    bool json = false;
    std::optional<std::string> separator;
    std::optional<std::string> output;

    bool has_default_events() const { return events.empty() && metrics.empty(); }
    bool reads_each_cpu() const { return rows_per == RowsPer::cpu || sums_cpus(); }
    bool sums_cpus() const { return rows_per == RowsPer::core || rows_per == RowsPer::socket; }
};
int run_stat(const StatOptions &options);

} // namespace perfattach::cli
