// SPDX-License-Identifier: MIT
#pragma once

#include "process/frame.hpp"
#include "runtimes/other_stack.hpp"
#include "stream/values.hpp"

#include <perfattach/profile.h>

namespace perfattach {

// The thread that a sample is of.
struct Task {
    pid_t pid = 0;
    pid_t tid = 0;
    uint64_t mount_namespace = 0;
    uint64_t cgroup_id = 0;
    std::string comm;
    std::string executable;
    std::string cgroup;

    auto operator<=>(const Task &) const = default;
};

// A sample that has been unwound. Its frames' regions and sources last only until a sink has it.
struct Sample {
    uint64_t time = 0; // CLOCK_MONOTONIC
    Task task;
    Values values{};
    std::vector<Frame> frames; // leaf first, so the kernel's come first
    perfattach_stack_end end = PERFATTACH_STACK_NO_USER;
    // Set if the stack goes on in another, of which a read of the process may have found `callers`.
    std::optional<SwitchPoint> cut_at;
    std::vector<Frame> callers;
};

} // namespace perfattach
