// SPDX-License-Identifier: MIT
#pragma once

#include "set/group.hpp"

namespace perfattach {

// Keeps a system or cgroup set open on exactly the CPUs that are online.
//
// Going offline kills a CPU's events for good, though they still read and enable without error. A
// CPU can go and return between two looks at the online list, so the events themselves are asked:
// the enabled time of a dead one stands still.
class CpuFollower {
public:
    // Make it before the groups open: a witness vouches only for events that are younger.
    CpuFollower(Context &context, Scratch &scratch);

    // Closes what is dead and opens what is missing. Returns the CPUs where it did either. If the
    // set has been counting, these get a gap. It allocates only if there is something to do.
    CpuList follow(std::span<Group> groups, bool was_counting);

    static size_t fds_needed(Context &context);

private:
    CpuList find_dead_cpus(std::span<const Group> groups);
    void question(const Group &group, CpuList &dead);
    void renew_witnesses(const CpuList &dead);
    void retire_stale(Group &group, const std::vector<Spot> &spots, const CpuList &dead,
                      CpuList &touched);
    void open_missing(Group &group, const std::vector<Spot> &spots, CpuList &touched);

    Context &context_;
    Scratch &scratch_;
    // A cgroup's time also stands still when it is idle, so each CPU has an event that never rests.
    std::map<int, Fd> witnesses_;
    std::vector<bool> vouched_for_; // by CPU, within one look
    bool counting_ = false;
    bool unfinished_ = false;
};

} // namespace perfattach
