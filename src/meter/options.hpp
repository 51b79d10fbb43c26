// SPDX-License-Identifier: MIT
#pragma once

#include "kernel/cgroup/cgroup.hpp"
#include "set/options.hpp"

#include <perfattach/meter.h>

namespace perfattach {

// perfattach_meter_opts, checked and copied, with its cgroups found.
struct MeterOptions {
    static constexpr uint32_t known_flags = PERFATTACH_METER_BEST_EFFORT;

    SetOptions set;
    // The root, or the listed cgroups, each once and after its ancestors.
    std::vector<Cgroup> cgroups;
    bool follows_tree = false;
    uint32_t capacity = 0; // in cgroups
    uint64_t max_age_ns = 0;
    perfattach_meter_method method = PERFATTACH_METER_METHOD_AUTO;

    static MeterOptions from(const Kernel &kernel, const perfattach_meter_opts &opts);
};

} // namespace perfattach
