// SPDX-License-Identifier: MIT
#pragma once

#include "cli/common/target.hpp"

#include <cstdint>

namespace perfattach::cli {

struct StatOptions {
    Target target;
    std::vector<std::string> events;
    std::optional<std::string> each_cgroup;
    uint32_t max_cgroups = 0;
    bool per_cpu = false;
    std::optional<std::chrono::nanoseconds> interval;
    bool json = false;
    std::optional<std::string> output;
};
int run_stat(const StatOptions &options);

} // namespace perfattach::cli
