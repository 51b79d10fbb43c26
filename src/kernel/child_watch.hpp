// SPDX-License-Identifier: MIT
#pragma once

#include "kernel/kernel.hpp"

#include <optional>
#include <vector>

namespace perfattach {

// Tells whether a process has made children since the watch began. A child is either listed under
// one of its threads, or has been reaped and has added to the totals of its children.
class ChildWatch {
public:
    enum class Verdict { none, some, unknown };

    ChildWatch(const Kernel &kernel, pid_t pid);

    // An older child that is reaped passes for a new one. It allocates nothing.
    Verdict new_children() const;

private:
    struct Reaping {
        uint64_t usage = 0; // grows with the faults and the time of all children that were reaped
        bool is_automatic = false;
        bool has_exited = false;
    };

    std::optional<Reaping> read_reaping() const;
    // False if a thread has too many to read.
    template <typename Visit>
    bool for_each_child(Visit visit) const;

    pid_t pid_;
    std::string stat_path_;
    std::string tasks_path_;
    uint64_t usage_;
    std::vector<uint64_t> children_; // in ascending order
};

} // namespace perfattach
