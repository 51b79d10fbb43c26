// SPDX-License-Identifier: MIT
#pragma once

#include "kernel/kernel.hpp"
#include "kernel/perf/ring_buffer.hpp"

#include <list>
#include <optional>

namespace perfattach {

// A clone copies its caller's events early, and shows the new task in procfs late. So if a thread
// is inside one throughout an open, its new task neither inherits the events nor is listed.
//
// A thread is clear of that once it is seen asleep elsewhere, or sampled in user mode. Until then
// it has an event whose first record tells which came first: that sample, or a new task.
class CloneWatch {
public:
    // Make it after the events are opened on the threads, which ascend, and before those are listed
    // again. It waits a moment for them to be clear.
    CloneWatch(const Kernel &kernel, std::span<const pid_t> threads, bool with_children);

    bool is_clear() const { return suspects_.empty(); }

    // Whether a suspect has made a task. It allocates nothing.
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
