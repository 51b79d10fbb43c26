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
    // It is not the caller's own namespace, which is the only one that perf's records speak of.
    bool is_foreign = false;
    // 0 unless the scope is a thread or a process.
    pid_t pid = 0;
    pid_t tid = 0;
    // Of one walk by the kernel: kernel.perf_event_max_stack.
    size_t most_chain_frames = 127;
};

} // namespace perfattach
