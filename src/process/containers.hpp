// SPDX-License-Identifier: MIT
#pragma once

#include "kernel/cgroup/hierarchy.hpp"
#include "process/process.hpp"

#include <unordered_map>

namespace perfattach {

// Set in the id of a version 1 cgroup, as ids are unique only within a hierarchy.
inline constexpr uint64_t v1_cgroup_mark = uint64_t{1} << 63;

// Finds a process's mount namespace and cgroup, and that cgroup's path. Uses the perf_event
// controller's hierarchy, or cgroup2 for a task that is at the root of that hierarchy.
class Containers {
public:
    // The cache of paths uses about `memory` bytes.
    Containers(const Kernel &kernel, size_t memory);

    // Records a new cgroup, which may be removed before its samples are processed.
    void note_new(uint64_t inode, const std::string &path);

    // Reads the mount namespace and cgroup ids from procfs, for samples that lack them. A process
    // that has exited keeps its last ids.
    void locate(Process &process, pid_t tid);

    // The whole path of a cgroup that this thread was seen in, or "".
    const std::string &path(uint64_t cgroup_id, pid_t tid);

    // Makes a result of path() relative to the mount, as callers see it. Safe to call concurrently
    // with any other method.
    std::string shown_path(uint64_t cgroup_id, const std::string &path) const;

    std::span<const CgroupHierarchy> hierarchies() const { return hierarchies_; }

private:
    const CgroupHierarchy &hierarchy_of(uint64_t cgroup_id) const;
    std::string memberships_of(pid_t tid) const;
    std::optional<std::string> find(const CgroupHierarchy &hierarchy, uint64_t cgroup_id);
    const std::string &remember(uint64_t cgroup_id, std::string path);

    const Kernel &kernel_;
    std::vector<CgroupHierarchy> hierarchies_;
    bool is_in_root_namespace_;
    size_t most_bytes_;
    size_t bytes_ = 0;
    // When `paths_` is full it replaces `older_paths_`, so paths that are in use stay cached.
    std::unordered_map<uint64_t, std::string> paths_;
    std::unordered_map<uint64_t, std::string> older_paths_;
    uint64_t search_at_ = 0;
};

} // namespace perfattach
