// SPDX-License-Identifier: MIT
#pragma once

#include "kernel/cgroup/hierarchy.hpp"

#include <optional>
#include <vector>

namespace perfattach {

// One cgroup. A later cgroup can reuse its directory, but never its id within the hierarchy.
struct Cgroup {
    std::string directory;
    std::string path; // below its mount
    uint64_t id = 0;
    uint32_t hierarchy = 0;
    std::string above_mount; // the prefix of `path` in /proc/PID/cgroup

    std::string_view name() const { return std::string_view(path).substr(path.rfind('/') + 1); }
    bool exists() const;
    // Returns nullopt at the top of the mount.
    std::optional<Cgroup> parent() const;
    // Returns no children if the cgroup has been removed or may not be listed.
    std::vector<Cgroup> children() const;
};

// Each name is a directory, or a path below a mount. Uses the first of cgroup_hierarchies() that
// has them all, and throws if none does.
std::vector<Cgroup> find_cgroups(const Kernel &kernel, std::span<const std::string> names);
Cgroup find_cgroup(const Kernel &kernel, const std::string &name);
// Returns the path that a name stands for, whether or not such a cgroup exists.
std::string cgroup_path_for(std::span<const CgroupHierarchy> hierarchies, std::string_view name);

Fd open_cgroup(const Cgroup &cgroup);

inline constexpr uint64_t root_cgroup_id = 1;

// Opens the root of a cgroup's hierarchy. Returns an empty Fd if only a subtree is mounted.
Fd open_root_cgroup(int cgroup);

bool cgroup_was_removed(const Fd &cgroup);

// Whether PERF_SAMPLE_CGROUP works. Its ids belong to the perf_event controller's hierarchy.
bool samples_show_cgroups(const Kernel &kernel);

} // namespace perfattach
