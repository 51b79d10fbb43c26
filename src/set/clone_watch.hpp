// SPDX-License-Identifier: MIT
#pragma once

#include "kernel/kernel.hpp"
#include "kernel/perf/ring_buffer.hpp"

#include <list>
#include <optional>

namespace perfattach {

// clone() copies the caller's events early, and adds the new task to procfs late. So if a thread is
// inside clone() throughout an open, its new task neither inherits the events nor is listed.
//
// A thread is cleared once it is seen sleeping outside clone(), or is sampled in user mode. Until
// then it is a suspect, with an event whose first record shows which came first: that sample, or a
// new task.
class CloneWatch {
public:
    // Construct after opening the events on `threads`, which must be sorted, and before listing the
    // threads again. Waits briefly for them to be cleared.
    CloneWatch(const Kernel &kernel, std::span<const pid_t> threads, bool with_children);

    bool is_clear() const { return suspects_.empty(); }

    // Whether a suspect has created a task. Does not allocate.
    bool has_missed_a_task();

private:
    struct Suspect {
        std::string syscall_path;
        std::string stat_path;
        Fd event;
        std::optional<RingBuffer> ring;

        bool sleeps_outside_clone() const;
    };

    std::list<Suspect> suspects_;
    std::vector<pid_t> known_;
    bool with_children_;
    bool has_missed_ = false;
};

} // namespace perfattach
