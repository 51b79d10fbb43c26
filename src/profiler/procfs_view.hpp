// SPDX-License-Identifier: MIT
#pragma once

#include "profiler/options.hpp"

namespace perfattach {

// The procfs through which a profiler sees processes, and its target as that procfs numbers it.
struct ProcfsView {
    // Throws if that procfs cannot be used, or the target is not in it.
    static ProcfsView open(const Kernel &own_kernel, const ProfilerOptions &options);

    Kernel kernel;
    // By inode; 0 is the root namespace.
    uint32_t pid_namespace = 0;
    // True if that is not the caller's pid namespace. Perf's records have only the caller's pids.
    bool is_foreign = false;
    // 0 unless the scope is a thread or a process.
    pid_t pid = 0;
    pid_t tid = 0;
    // The most frames in a callchain from the kernel: kernel.perf_event_max_stack.
    size_t most_chain_frames = 127;
};

} // namespace perfattach
