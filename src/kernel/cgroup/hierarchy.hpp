// SPDX-License-Identifier: MIT
#pragma once

#include "kernel/fs/mounts.hpp"

#include <vector>

namespace perfattach {

// One tree of cgroups: cgroup2's, or the version 1 hierarchy of the perf_event controller.
struct CgroupHierarchy {
    uint32_t id = 0; // as /proc/PID/cgroup numbers it; cgroup2's is 0
    std::optional<Mount> mount;

    bool is_v1() const { return id != 0; }
    // For messages.
    std::string description() const;

    // A task's path here, from the text of its /proc/PID/cgroup.
    std::optional<std::string_view> path_in(std::string_view memberships) const;
    // A container that shares the host's cgroup namespace, as is usual with version 1, has only its
    // own part of the tree mounted. This is the path of that part, or "" if it is the whole.
    std::string_view mounted_part() const;
    // Nothing if the path is outside the mount.
    std::optional<std::string> below_mount(std::string_view path) const;
};

// First the one that has the perf_event controller. If that is of version 1, cgroup2 follows.
std::vector<CgroupHierarchy> cgroup_hierarchies(const Kernel &kernel);

} // namespace perfattach
