// SPDX-License-Identifier: MIT
#pragma once

#include "cli/stat/cgroup_meter.hpp"

namespace perfattach::cli {

// One JSON object for each row, and then for each metric.
std::string stat_json(const StatReading &reading, const StatOptions &options,
                      const CgroupReading *cgroup = nullptr);

} // namespace perfattach::cli
