// SPDX-License-Identifier: MIT
#pragma once

#include "kernel/kernel.hpp"

#include <optional>
#include <string>
#include <vector>

namespace perfattach {

// What procfs says of where a thread is in the scheduler. Its files are opened at once, so that
// reads can follow each other within microseconds.
class ThreadFiles {
public:
    // From its schedstat.
    struct Totals {
        uint64_t ran;
        uint64_t waited;   // for a CPU
        uint64_t arrivals; // on a CPU
    };

    struct Position {
        bool is_blocked = false;
        bool is_refused = false; // the caller may not trace it, so it has no registers
        uint64_t sp = 0;
        uint64_t pc = 0; // 0 in a kernel thread

        bool operator==(const Position &) const = default;
    };

    static constexpr size_t descriptors = 3; // at most

    ThreadFiles(const Kernel &kernel, pid_t pid, pid_t tid);

    // Returns nullopt if the thread has gone.
    std::optional<Totals> totals() const;
    // Opens what the next two read.
    void open_position();
    Position position() const;
    // The kernel's function that it waits in, or none.
    std::vector<std::string> wait_channel() const;
    // All of those functions, leaf first; or none without CAP_SYS_ADMIN.
    std::vector<std::string> kernel_stack() const;
    bool is_zombie() const { return state() == "Z" || state() == "X"; }
    std::string name() const;

private:
    Fd open_file(const char *name) const;
    std::string state() const;

    std::string directory_;
    Fd schedstat_;
    Fd syscall_;
    Fd wchan_;
};

} // namespace perfattach
