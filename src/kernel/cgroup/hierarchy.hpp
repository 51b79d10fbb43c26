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

    // Returns a task's path in this hierarchy, given the text of its /proc/PID/cgroup.
    std::optional<std::string_view> path_in(std::string_view memberships) const;
    // Returns the path of the mounted subtree, or "" if the whole tree is mounted. A container that
    // shares the host's cgroup namespace, as is usual with version 1, mounts only its own subtree.
    std::string_view mounted_part() const;
    // Returns nullopt if the path is outside the mount.
    std::optional<std::string> below_mount(std::string_view path) const;
};

// The hierarchy with the perf_event controller comes first. If it is version 1, cgroup2 follows.
std::vector<CgroupHierarchy> cgroup_hierarchies(const Kernel &kernel);

} // namespace perfattach
