// SPDX-License-Identifier: MIT
#pragma once

#include "set/context.hpp"

#include <atomic>
#include <memory>

namespace perfattach {

// An event that always runs on its CPU, and so shows whether a cgroup's events there still can. A
// cgroup's own events cannot show that, as their time also stands still while the cgroup is idle.
//
// Hotplug kills all events of a CPU. It can also stop only those of cgroups, for all processes:
// closing a cgroup event that was opened enabled while its CPU came online lowers the kernel's
// tally of that CPU's cgroup events once too often, and at a tally of 0 none is scheduled. An event
// of the root cgroup shows that, and each one that is held raises the tally again.
class LivenessEvent {
public:
    // Before Linux 6.2, a clock of the root cgroup makes hardware counts look multiplexed. With
    // `spares_hardware`, one is held there only if the CPU shows a fault now.
    LivenessEvent(Context &context, int cpu, bool spares_hardware);

    // False if the CPU is offline, or could not be made to count cgroups.
    explicit operator bool() const { return !events_.empty(); }
    // Whether cgroup events can have counted since it was made. It allocates nothing.
    bool is_running() const;

private:
    struct Release {
        void operator()(std::atomic<int> *count) const { --*count; }
    };

    void watch_cgroups(Place root, bool spares_hardware);

    const Kernel &kernel_;
    std::vector<Fd> events_; // the last is the one that is asked
    bool is_of_root_cgroup_ = false;
    std::unique_ptr<std::atomic<int>, Release> place_;
};

} // namespace perfattach
