// SPDX-License-Identifier: MIT
#pragma once

#include "base/fd.hpp"

#include <sys/resource.h>

#include <optional>
#include <string>
#include <vector>

namespace perfattach::cli {

// The user's command: forked at once, and held before its exec so that events can be opened on it.
// It has the signal settings and fd limit that were in force when the first Child was made.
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
    bool is_held() const { return static_cast<bool>(gate_); }

    // Returns once the exec has happened, or throws with the shell's 126 or 127.
    void release();

    // Returns nullopt while the child runs. Does not reap the zombie, which the library needs to
    // detect that a privileged exec cut a count off.
    std::optional<Ending> ending() const;

private:
    std::string name_;
    pid_t pid_ = -1;
    // A socket. Writing a byte releases the child, which replies with an errno, or EOF at its exec.
    Fd gate_;
};

} // namespace perfattach::cli
