// SPDX-License-Identifier: MIT
#pragma once

#include "base/fd.hpp"

#include <sys/resource.h>

#include <optional>
#include <string>
#include <vector>

namespace perfattach::cli {

// The user's command: forked at once, and held before its exec so that events can be opened on it.
// It keeps the signal settings and limits that were in force when it was made.
class Child {
public:
    struct Ending {
        int exit_code; // 0 after a signal.
        int signal;    // 0 after an exit.
        rusage usage;
    };

    explicit Child(std::vector<std::string> words);
    Child(const Child &) = delete;
    Child &operator=(const Child &) = delete;
    // A held child never runs, a running one gets SIGTERM, and one that has ended is reaped.
    ~Child();

    pid_t pid() const { return pid_; }

    // Returns once the exec has happened, or throws with the shell's 126 or 127.
    void release();

    // Leaves the zombie in place: only while it exists can the library tell that a privileged exec
    // cut a count off.
    std::optional<Ending> ending() const;

private:
    std::string name_;
    pid_t pid_ = -1;
    Fd gate_; // A byte out releases the child. Back comes an errno, or the end of file at its exec.
};

} // namespace perfattach::cli
