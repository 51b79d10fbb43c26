// SPDX-License-Identifier: MIT
#pragma once

#include "labels/label_set.hpp"
#include "process/frame.hpp"
#include "runtimes/other_stack.hpp"
#include "stream/values.hpp"
#include "stream/wall_clock.hpp"

#include <perfattach/profile.h>

namespace perfattach {

// The sampled thread.
struct Task {
    pid_t pid = 0;
    pid_t tid = 0;
    uint64_t mount_namespace = 0;
    uint64_t cgroup_id = 0;
    std::string comm;
    std::string executable;
    std::string cgroup;

    bool operator==(const Task &) const = default;
};

// An unwound sample. Its frames' regions and sources are valid only until a sink has added it.
struct Sample {
    uint64_t time = 0; // CLOCK_MONOTONIC
    Task task;
    Values values{};
    uint8_t event = 0;         // as in RawSample
    std::vector<Frame> frames; // leaf first, so the kernel's come first
    perfattach_stack_end end = PERFATTACH_STACK_NO_USER;
    // Set if the stack continues on another stack. `callers` has any frames that were read from it.
    std::optional<SwitchPoint> cut_at;
    std::vector<Frame> callers;
    WallClockPart wall;
    Annotations annotations;
};

} // namespace perfattach
