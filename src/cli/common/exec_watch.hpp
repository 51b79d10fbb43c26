// SPDX-License-Identifier: MIT
// What procfs says of the processes whose addresses are named.
#pragma once

#include <sys/types.h>

#include <chrono>
#include <cstdint>
#include <map>
#include <optional>

namespace perfattach::cli {

// A field of /proc/PID/stat, numbered as in proc(5) and from 3 on; or nullopt if the process is
// gone.
std::optional<uint64_t> stat_number(pid_t pid, size_t field);

// Addresses are named some time after they were collected. Programs with fixed addresses overlap,
// so an exec from one to another in between would give wrong names. Other programs are placed at
// random.
class ExecWatch {
public:
    // Whether the process has lately been another program with fixed addresses.
    bool has_left_fixed_program(pid_t pid);

private:
    struct Program {
        ino_t inode = 0;
        bool is_fixed = false;
        std::chrono::steady_clock::time_point doubtful_until;
    };

    static Program program_of(pid_t pid);

    std::map<pid_t, Program> known_;
};

} // namespace perfattach::cli
