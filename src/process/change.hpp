// SPDX-License-Identifier: MIT
#pragma once

#include "process/region.hpp"

#include <sys/types.h>

namespace perfattach {

// Something that happened to a process or to the kernel's code, from perf's records.
struct Change {
    enum class Kind { fork, exec, rename, map, exit, kernel_map, kernel_unmap, cgroup, lost };

    Kind kind = Kind::lost;
    uint64_t time = 0;
    pid_t pid = 0;
    pid_t tid = 0;
    pid_t parent_pid = 0;
    pid_t parent_tid = 0;
    uint64_t until = 0;     // records may have been lost from `time` up to this
    uint64_t cgroup_id = 0; // of a new cgroup, whose path is in `extent.path`
    std::string comm;
    Extent extent; // for kernel code, `path` is the symbol's name
};

} // namespace perfattach
