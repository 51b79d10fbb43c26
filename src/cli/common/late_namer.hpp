// SPDX-License-Identifier: MIT
#pragma once

#include "cli/common/exec_watch.hpp"
#include "cli/common/symbolizer.hpp"

namespace perfattach::cli {

// Names the addresses of processes that may have exited or exec'd since they were collected.
class LateNamer {
public:
    struct Result : NamedFrames {
        bool is_withheld = false; // some names might have been another program's
    };

    // The last two are ExecWatch's.
    LateNamer(uint32_t symbolizer_flags, const perf_set_opts &scope, pid_t command)
        : symbolizer_(symbolizer_flags), execs_(scope, command) {}

    ExecWatch &execs() { return execs_; }

    // Names what it can. The addresses were collected after the time `since`, and are of no known
    // process if `pid` is 0.
    Result name(std::span<const uint64_t> addresses, pid_t pid, uint32_t flags, uint64_t since);
    // Reads a process's mappings now, so that it can be named after it has exited.
    void remember(pid_t pid) { name({}, pid, 0, 0); }

private:
    // The last time that a process's mappings were read.
    struct Reading {
        uint64_t time = 0;
        uint64_t lowest_random = UINT64_MAX; // no other program had the addresses from here on
    };

    Result name_in_process(std::span<const uint64_t> addresses, pid_t pid, uint32_t flags,
                           uint64_t since);
    Result name_in_kernel(std::span<const uint64_t> addresses, uint32_t flags);

    Symbolizer symbolizer_;
    ExecWatch execs_;
    std::map<pid_t, Reading> readings_;
};

} // namespace perfattach::cli
