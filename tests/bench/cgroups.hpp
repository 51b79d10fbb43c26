// SPDX-License-Identifier: MIT
// A tree of cgroups, counted by a meter and by ordinary events.
#pragma once

#include "events.hpp"

#include <array>
#include <cstdint>
#include <functional>

namespace bench {

/// A new root with this many children, which are removed with it.
class CgroupTree {
public:
    explicit CgroupTree(int count);
    CgroupTree(const CgroupTree &) = delete;
    ~CgroupTree();

    int size() const { return count_; }
    const std::string &root() const { return root_; }
    std::string child(int index) const { return root_ + "/" + std::to_string(index); }

    /// Starts a process that is in that child from its birth, and gives its pid.
    int spawn(int index, const std::function<void()> &work) const;

private:
    std::string root_;
    int count_ = 0;
};

/// Waits for a process, which must succeed.
void reap(int pid);

/// The usual group, running.
class Meter {
public:
    /// With no tree, it counts only totals.
    explicit Meter(const CgroupTree *tree);

    /// Reads every cgroup, and copies out its counts.
    const std::vector<perf_set_count> &read_cgroups(uint32_t flags);
    /// Those of the last read, in the order of its counts.
    std::vector<perfattach_cgroup> cgroups() const;
    void read_totals(uint32_t flags);

private:
    std::unique_ptr<perfattach_meter, decltype(&perfattach_meter_close)> meter_;
    std::unique_ptr<perfattach_snapshot, decltype(&perfattach_snapshot_close)> snapshot_;
    std::vector<perf_set_count> counts_;
    perfattach_error error_{};
};

/// The usual group on each CPU, running: for each child of a tree, or without one for everything.
class OrdinaryEvents {
public:
    explicit OrdinaryEvents(const CgroupTree *tree);

    /// The sums over CPUs, for each child.
    const std::vector<std::array<uint64_t, group_size>> &read();

private:
    std::unique_ptr<BareGroups> groups_;
    std::vector<int> leaders_;
    std::vector<std::array<uint64_t, group_size>> sums_;
};

} // namespace bench
