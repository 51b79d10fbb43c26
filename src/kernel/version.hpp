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
    // Whether an event of the root cgroup runs without a break. On Linux 5.10 it does not.
    bool always_runs_root_cgroup() const;
};

inline constexpr std::array<unsigned, 3> oldest_kernel{5, 10, 0};

} // namespace perfattach
