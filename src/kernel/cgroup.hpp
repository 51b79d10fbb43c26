// SPDX-License-Identifier: MIT
#pragma once

#include "kernel/kernel.hpp"

namespace perfattach {

// Opens a cgroup that perf events can count, given its folder or its path below the mount.
Fd open_cgroup(const Kernel &kernel, const std::string &path);

bool cgroup_was_removed(const Fd &cgroup);

// Whether PERF_SAMPLE_CGROUP works, and gives the ids of cgroup2.
bool samples_show_cgroups(const Kernel &kernel);

} // namespace perfattach
