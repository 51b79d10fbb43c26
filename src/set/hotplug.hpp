// SPDX-License-Identifier: MIT
#pragma once

#include "set/group.hpp"
#include "set/liveness_event.hpp"

namespace perfattach {

// Keeps a system or cgroup set open on exactly the CPUs that are online.
//
// Going offline kills a CPU's events for good, though they still read and enable without error. A
// CPU can go and return between two looks at the online list, so the events themselves are asked:
// the running time of a dead one stands still. Its enabled time proves nothing, as enabling it sets
// that going again.
class CpuFollower {
public:
    // Make it before the groups open: a witness vouches only for events that are younger.
    CpuFollower(Context &context, std::span<const Group> groups, Scratch &scratch);

    // Closes what is dead and opens what is missing. Returns the CPUs where it did either. If the
    // set has been counting, these get a gap. It allocates only if there is something to do.
    CpuList follow(std::span<Group> groups, bool was_counting);

    // Some group has new events, which cannot answer for older ones.
    void note_reopening() { reopened_ = true; }

    static size_t fds_needed(Context &context);

private:
    CpuList find_dead_cpus(std::span<const Group> groups);
    void check_group(const Group &group, CpuList &dead);
    bool can_check_liveness() const;
    void renew_liveness_events(const CpuList &dead);
    void retire_stale(Group &group, const std::vector<Binding> &bindings, const CpuList &dead,
                      CpuList &touched);
    void open_missing(Group &group, const std::vector<Binding> &bindings, CpuList &touched);

    Context &context_;
    Scratch &scratch_;
    std::map<int, LivenessEvent> liveness_events_; // by CPU, for a cgroup
    // An event that waits for a hardware counter looks like a dead one, so sysfs is asked about it.
    std::optional<CpuGenerations> generations_;
    std::vector<bool> known_alive_; // by CPU, within one look
    bool reopened_ = false;         // since all events were last found alive
    bool has_hardware_ = false;
    bool counting_ = false;
    bool unfinished_ = false;
};

} // namespace perfattach
