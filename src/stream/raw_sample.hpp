// SPDX-License-Identifier: MIT
#pragma once

#include "stream/values.hpp"
#include "stream/wall_clock.hpp"
#include "unwind/unwinder.hpp"

#include <sys/types.h>

#include <string_view>

namespace perfattach {

// What the kernel knew of the sampled task. If absent, the process history supplies it.
struct TaskState {
    std::string_view comm;
    // An exiting task drops its namespaces while it still runs in the kernel.
    std::optional<uint64_t> mount_namespace;
};

// Tells whether a process's code has changed between two samples.
struct CodeVersion {
    uint64_t image = 0;  // differs between processes, and changes at an exec
    uint64_t layout = 0; // changes when code is mapped or unmapped
};

// One sample as a source delivers it. It points into the source's buffer.
struct RawSample {
    uint64_t time = 0; // CLOCK_MONOTONIC
    pid_t pid = 0;
    pid_t tid = 0;
    Values values{};
    uint8_t event = 0;                // which of the profiler's events `event_weight` counts
    std::span<const uint64_t> kernel; // the kernel's frames, leaf first
    std::span<const std::string> kernel_names; // or only their names, as procfs gives them
    UserState user{};
    size_t chain_limit = max_chain_frames; // of user.chain
    // Where a precise event happened, a little before the interrupt.
    std::optional<uint64_t> precise_address;
    std::optional<uint64_t> cgroup_id;
    std::optional<TaskState> task;
    std::optional<CodeVersion> code_version;
    WallClockPart wall;
    // As BPF recorded them, for a runtime to decode.
    std::span<const uint64_t> runtime_labels;
    std::span<const uint64_t> runtime_frames;
    // BPF did not look for those, nor for a goroutine's stack.
    bool is_native_only = false;

    bool has_registers() const { return user.registers.has(reg::pc); }
    // Whether its source would capture more or less for a process that needs it.
    bool shows_capture_need() const { return code_version && (has_registers() || is_native_only); }
};

// Replaces `copy` with what a sample points to, and makes the sample point there. Its `task` and
// `kernel_names` are not kept.
void detach(RawSample &sample, std::vector<uint64_t> &copy);

} // namespace perfattach
