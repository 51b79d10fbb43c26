// SPDX-License-Identifier: MIT
#pragma once

#include "set/group.hpp"
#include "set/liveness_event.hpp"

namespace perfattach {

// Keeps a system or cgroup set open on exactly the CPUs that are online.
//
// Going offline kills a CPU's events permanently, though reading and enabling them still succeed. A
// CPU can go offline and return between two polls of the online list, so the events themselves are
// checked: a dead event's running time stops. Its enabled time proves nothing, as enabling the
// event restarts that time.
class CpuFollower {
public:
    // Construct before the groups open: a LivenessEvent covers only events opened after it.
    CpuFollower(Context &context, std::span<const Group> groups, Scratch &scratch);

    // Closes dead events and opens missing ones. Returns the CPUs where it did either, and records
    // a gap for them if `was_counting`. Allocates only if there is something to do.
    CpuList follow(std::span<Group> groups, bool was_counting);

    // Some group has new events, whose liveness proves nothing about older ones.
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
    // An event that waits for a hardware counter looks dead, so sysfs is checked in that case.
    std::optional<CpuGenerations> generations_;
    std::vector<bool> known_alive_; // by CPU, within one poll
    bool reopened_ = false;         // since all events were last found alive
    bool has_hardware_ = false;
    bool counting_ = false;
    bool unfinished_ = false;
};

} // namespace perfattach
