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

// Whom a set counts: which threads that is, and whether they are still there.
class Target {
public:
    Target(const Kernel &kernel, const SetOptions &options);

    // The threads to open events on; none once it is gone. The system and a cgroup have one, -1.
    std::vector<pid_t> threads() const;
    Place place(pid_t thread, int cpu) const;
    pid_t pid() const { return pid_; }

    // Whether it is the thread that opened the set, alone, and that thread is calling.
    bool is_calling() const { return opener_ && opener_->matches(); }
    bool is_own_thread() const { return opener_.has_value(); }

    // Whether a thread may have made threads or children since the open. They hold copies of the
    // events that cannot be told from other threads, so reopening would lose them.
    bool has_untracked_children() const;
    // Whether threads() should include descendants, and the kernel does not show them.
    bool has_hidden_descendants() const;

    // Before Linux 5.13, events that follow new threads follow new children too. False if there
    // would be no telling when that has happened.
    bool accept_children();
    bool passes_to_children() const {
        return passes_to_children_ || options_.has(PERF_SET_CHILDREN);
    }
    // Empty unless children would be counted against the caller's wish.
    const std::optional<ChildWatch> &child_watch() const { return child_watch_; }
    // Runs what replaces the set's inherited events. Children that exist by then get no copies.
    template <typename Reopen>
    void reopen_without_children(Reopen reopen) {
        ChildWatch renewed(kernel_, pid_);
        reopen();
        child_watch_ = std::move(renewed);
    }

    // Waits for the forks that these threads are in the middle of to have copied their events.
    void wait_for_forks(std::span<const pid_t> threads) const;

    Error gone() const;

    // Call it between opening events on these threads and listing them again. False if one of them
    // has made a task meanwhile.
    bool watch_clones(std::span<const pid_t> threads);

    // Starts to watch for the end of another process, and for execs that cut a count off. The
    // doorbell, if any, rings when read_records() is due.
    void watch(const Waker *waker);
    static bool follows_family(const SetOptions &options) {
        return options.has(PERF_SET_CHILDREN) && !options.is_embedded;
    }

    // The descriptors that it holds once it is watching.
    size_t fds_needed() const;

    // Both update flags(), and allocate only if a descendant has come or gone. The second makes no
    // syscall as a rule.
    void poll(bool is_counting);
    void read_records(bool is_counting);
    bool has_records() const { return thread_watch_ || family_ || clones_; }
    // PERF_SET_COUNT_ENDED, and PERF_SET_COUNT_CUT_OFF with _PARTIAL.
    uint32_t flags() const { return flags_; }
    // Why else the flags have PERF_SET_COUNT_PARTIAL, or null.
    const char *shortfall() const { return shortfall_; }

private:
    void poll_other_process();

    const Kernel &kernel_;
    const SetOptions &options_;
    pid_t pid_ = -1;
    std::optional<ThreadMark> opener_;
    // The cgroup's directory, or another process's in procfs, which a reused pid does not revive.
    Fd directory_;
    std::optional<ThreadWatch> thread_watch_;
    mutable std::optional<FamilyWatch> family_; // a listing first drains it
    std::optional<CloneWatch> clones_;
    TaskStatus at_open_{};
    std::vector<pid_t> relatives_at_open_;
    bool passes_to_children_ = false;
    std::optional<ChildWatch> child_watch_;
    uint32_t flags_ = 0;
    const char *shortfall_ = nullptr;
};

} // namespace perfattach
