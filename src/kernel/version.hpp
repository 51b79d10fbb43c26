// SPDX-License-Identifier: MIT
#pragma once

#include <array>
#include <string>

// Kernel behaviour that can only be told from the version. Everything else is probed.
namespace perfattach {

// The release and version strings from uname.
struct KernelVersion {
    std::string release;
    std::string build;

    static KernelVersion running();

    // Whether it is at least the oldest that the library is tested on.
    bool is_supported() const;
    // Whether an event with inherit_stat writes a record when its thread exits.
    bool reports_exit_counts() const;
    // Whether reading user memory from BPF, in a perf interrupt, may hang the kernel.
    bool may_hang_on_user_reads() const;
    // Whether a BPF task iterator can read the memory of the tasks that it visits.
    bool can_read_visited_tasks() const;
    // Whether hotplug may stop a CPU's cgroup events while its other events keep counting.
    bool may_stop_counting_cgroups() const;
    // Whether a CPU has separate perf contexts for hardware and software events.
    bool schedules_hardware_apart() const;
};

inline constexpr std::array<unsigned, 3> oldest_kernel{5, 10, 0};

} // namespace perfattach
