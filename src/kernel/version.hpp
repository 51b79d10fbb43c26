// SPDX-License-Identifier: MIT
#pragma once

#include <array>
#include <string>

// The questions that only the kernel's version can answer. All else is probed.
namespace perfattach {

// As uname gives them.
struct KernelVersion {
    std::string release;
    std::string build;

    static KernelVersion running();

    // Whether it is at least the oldest that the library is tested on.
    bool is_supported() const;
    // Whether reading user memory from BPF, in a perf interrupt, may hang it.
    bool may_hang_on_user_reads() const;
    // Whether hotplug may leave a CPU counting all but cgroups.
    bool may_stop_counting_cgroups() const;
    // Whether a CPU keeps its hardware events in another context than its software events.
    bool schedules_hardware_apart() const;
};

inline constexpr std::array<unsigned, 3> oldest_kernel{5, 10, 0};

} // namespace perfattach
