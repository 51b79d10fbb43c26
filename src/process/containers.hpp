// SPDX-License-Identifier: MIT
#pragma once

#include "kernel/cgroup/hierarchy.hpp"
#include "process/process.hpp"

#include <unordered_map>

namespace perfattach {

// Set in the id of a version 1 cgroup, as each hierarchy numbers its own.
inline constexpr uint64_t v1_cgroup_mark = uint64_t{1} << 63;

// Which mount namespace and cgroup a process is in, and that cgroup's path. The cgroup is that of
// the perf_event controller; or, for a task that is at the root there, that of cgroup2.
class Containers {
public:
    // It remembers paths in about so many bytes.
    Containers(const Kernel &kernel, size_t memory);

    // A cgroup that has just been made. It may be gone again before its samples are looked at.
    void note_new(uint64_t inode, const std::string &path);

    // For samples that do not carry the two ids. A process that has gone keeps those that it had.
    void locate(Process &process, pid_t tid);

    // The whole path of a cgroup that this thread was seen in, or "".
    const std::string &path(uint64_t cgroup_id, pid_t tid);

    // Such a path as callers see it: below the mount. It may be called beside any other method.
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
    // When the first is full it replaces the second, so paths that are in use stay.
    std::unordered_map<uint64_t, std::string> paths_;
    std::unordered_map<uint64_t, std::string> older_paths_;
    uint64_t search_at_ = 0;
};

} // namespace perfattach
