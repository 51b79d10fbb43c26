// SPDX-License-Identifier: MIT
#pragma once

#include "kernel/kernel.hpp"

#include <optional>
#include <vector>

namespace perfattach {

// One cgroup of cgroup2. A later one can have the same folder, but never the same id.
struct Cgroup {
    std::string folder;
    std::string path; // below its mount
    uint64_t id = 0;

    std::string_view name() const { return std::string_view(path).substr(path.rfind('/') + 1); }
    bool exists() const;
    // Nothing at the top of the mount.
    std::optional<Cgroup> parent() const;
    // None if it is gone, or if it may not be listed.
    std::vector<Cgroup> children() const;
};

class CgroupFinder {
public:
    explicit CgroupFinder(const Kernel &kernel);

    // Takes its folder, or its path below the mount.
    Cgroup find(std::string_view text) const;

private:
    std::optional<std::string> mount_;
};

// Opens a cgroup that perf events can count, given its folder or its path below the mount.
Fd open_cgroup(const Kernel &kernel, const std::string &path);

bool cgroup_was_removed(const Fd &cgroup);

// Whether PERF_SAMPLE_CGROUP works, and gives the ids of cgroup2.
bool samples_show_cgroups(const Kernel &kernel);

} // namespace perfattach
