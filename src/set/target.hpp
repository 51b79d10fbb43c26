// SPDX-License-Identifier: MIT
#pragma once

#include "base/error.hpp"
#include "kernel/child_watch.hpp"
#include "kernel/kernel.hpp"
#include "kernel/tasks.hpp"
#include "set/clone_watch.hpp"
#include "set/exec_watch.hpp"
#include "set/options.hpp"

#include <vector>

namespace perfattach {

// What a set counts: which threads, and whether they still exist.
class Target {
public:
    Target(const Kernel &kernel, const SetOptions &options);

    // The threads to open events on; empty once the target is gone; {-1} for system or cgroup.
    std::vector<pid_t> threads() const;
    Place place(pid_t thread, int cpu) const;
    pid_t pid() const { return pid_; }

    // Whether the target is only the thread that opened the set, and that thread is the caller.
    bool is_calling() const { return opener_ && opener_->matches(); }
    bool is_own_thread() const { return opener_.has_value(); }
    // Only if is_own_thread().
    const ThreadMark &opener() const { return *opener_; }

    // Whether a thread target may have created threads or children since the open. They hold
    // inherited events but cannot be told from other threads, so reopening would lose them.
    bool has_untracked_children() const;
    // Whether threads() should include descendants, and the kernel does not show them.
    bool has_hidden_descendants() const;

    // Before Linux 5.13, events that new threads inherit are inherited by child processes too.
    // Returns false if such children could not be detected.
    bool accept_children();
    bool passes_to_children() const {
        return passes_to_children_ || options_.has(PERF_SET_CHILDREN);
    }
    // Set only if children would be counted although the caller did not ask for them.
    const std::optional<ChildWatch> &child_watch() const { return child_watch_; }
    // Runs `reopen`, which replaces the set's inherited events. Existing children get no copies.
    template <typename Reopen>
    void reopen_without_children(Reopen reopen) {
        ChildWatch renewed(kernel_, pid_);
        reopen();
        child_watch_ = std::move(renewed);
    }

    // Waits until any fork in progress on these threads has copied its events.
    void wait_for_forks(std::span<const pid_t> threads) const;

    Error gone() const;

    // Call between opening events on these threads and listing them again. Returns false if one of
    // them has created a task meanwhile.
    bool watch_clones(std::span<const pid_t> threads);

    // Starts to watch for the exit of another process, and for execs that cut a count off. The
    // waker, if any, wakes when read_records() is due.
    void watch(const Waker *waker);
    static bool follows_family(const SetOptions &options) {
        return options.has(PERF_SET_CHILDREN) && !options.is_embedded;
    }

    // The number of file descriptors that the target holds after watch().
    size_t fds_needed() const;

    // Both update flags(), and allocate only if a descendant has started or exited. read_records()
    // normally makes no syscall.
    void poll(bool is_counting);
    void read_records(bool is_counting);
    bool has_records() const { return thread_watch_ || family_ || clones_; }
    // PERF_SET_COUNT_ENDED, and PERF_SET_COUNT_CUT_OFF with _PARTIAL.
    uint32_t flags() const { return flags_; }
    // The reason for PERF_SET_COUNT_PARTIAL other than a cut-off, or null.
    const char *shortfall() const { return shortfall_; }

private:
    void poll_other_process();

    const Kernel &kernel_;
    const SetOptions &options_;
    pid_t pid_ = -1;
    std::optional<ThreadMark> opener_;
    // The cgroup's directory, or another process's procfs directory, which is safe from pid reuse.
    Fd directory_;
    std::optional<ThreadWatch> thread_watch_;
    mutable std::optional<FamilyWatch> family_; // mutable because listing threads drains it
    std::optional<CloneWatch> clones_;
    TaskStatus at_open_{};
    std::vector<pid_t> relatives_at_open_;
    bool passes_to_children_ = false;
    std::optional<ChildWatch> child_watch_;
    uint32_t flags_ = 0;
    const char *shortfall_ = nullptr;
};

} // namespace perfattach
