// SPDX-License-Identifier: MIT
#pragma once

#include "kernel/kernel.hpp"

#include <optional>
#include <vector>

namespace perfattach {

// Detects whether a process has created children since the watch began. A child is either listed
// under one of its threads, or has been reaped and so has raised the process's child usage totals.
class ChildWatch {
public:
    enum class Verdict { none, some, unknown };

    ChildWatch(const Kernel &kernel, pid_t pid);

    // Reaping an older child also counts as a new child. Does not allocate.
    Verdict new_children() const;

private:
    struct Reaping {
        uint64_t usage = 0; // the sum of the page faults and CPU time of all reaped children
        bool is_automatic = false;
        bool has_exited = false;
    };

    std::optional<Reaping> read_reaping() const;
    // Returns false if a thread's list of children does not fit one read.
    template <typename Visit>
    bool for_each_child(Visit visit) const;

    pid_t pid_;
    std::string stat_path_;
    std::string tasks_path_;
    uint64_t usage_;
    std::vector<uint64_t> children_; // in ascending order
};

} // namespace perfattach
