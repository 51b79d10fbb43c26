// SPDX-License-Identifier: MIT
#pragma once

#include "set/context.hpp"

#include <atomic>
#include <memory>

namespace perfattach {

// An event that always runs on its CPU, and so shows whether a cgroup's events can still run there.
// A cgroup's own events cannot show that, as their time also stops while the cgroup is idle.
//
// Hotplug kills all events of a CPU. It can also stop only the cgroup events, for all processes:
// closing a cgroup event that was opened enabled while its CPU came online decrements the kernel's
// count of that CPU's cgroup events once too often, and at 0 none is scheduled. A root cgroup event
// detects that, and each one that is kept open raises the count again.
class LivenessEvent {
public:
    // Before Linux 6.2, a root cgroup clock makes hardware counts look multiplexed. With
    // `spares_hardware`, such kernels keep that clock open only if the CPU has the fault now.
    LivenessEvent(Context &context, int cpu, bool spares_hardware);

    // False if the CPU is offline, or could not be made to count cgroups.
    explicit operator bool() const { return !events_.empty(); }
    // Whether cgroup events have been able to count since construction. Does not allocate.
    bool is_running() const;

private:
    struct Release {
        void operator()(std::atomic<int> *count) const { --*count; }
    };

    void watch_cgroups(Place root, bool spares_hardware);

    const Kernel &kernel_;
    std::vector<Fd> events_; // the last is the one that is checked
    bool is_of_root_cgroup_ = false;
    std::unique_ptr<std::atomic<int>, Release> precaution_;
};

} // namespace perfattach
