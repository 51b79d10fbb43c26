// SPDX-License-Identifier: MIT
#pragma once

#include "base/shortfall.hpp"
#include "kernel/bpf/hidden_hits.hpp"
#include "kernel/clock.hpp"
#include "kernel/host/fork_guard.hpp"
#include "kernel/host/poll_thread.hpp"
#include "kernel/host/threads.hpp"
#include "set/hotplug.hpp"
#include "set/map_fill.hpp"
#include "set/thread_counts.hpp"
#include "set/tracing_hook.hpp"

#include <perfattach/attach.h>

#include <list>
#include <mutex>

namespace perfattach {

enum class Rows { totals, per_cpu };

// A perf_set. Each public method is one call of the C API, and may come from any thread.
class Set {
public:
    Set(const Kernel &kernel, std::vector<EventGroup> events, SetOptions options);
    Set(const Set &) = delete;
    ~Set();

    // Returns the number of file descriptors that the set would take.
    static size_t dry_run(const Kernel &kernel, std::vector<EventGroup> events, SetOptions options);
    // The same without opening anything, so as if the kernel accepted all the events.
    static size_t descriptors_needed(const Kernel &kernel, std::vector<EventGroup> events,
                                     SetOptions options);

    // False in a child that was forked while another thread was changing the set.
    bool can_be_destroyed() const { return fork_guard_.allows_destruction(); }

    void start();
    void stop();
    void reset();
    size_t refresh();
    // Keeps one group stopped while the set runs, or lets it run with the others again.
    void set_paused(size_t group, bool is_paused);

    // Inline, so that the syscall is made in the exported function's own frame.
    template <Rows rows, Since since>
    [[gnu::always_inline]] void read(uint32_t group, OutArray<perf_set_count> &out);
    // The same for totals since the reset, if the group has an OwnRead that can give them; or 0.
    [[gnu::always_inline]] size_t read_own(uint32_t group, std::span<perf_set_count> out) {
        // PERF_SET_ALL_GROUPS wraps to 0.
        const uint32_t index = group + 1;
        OwnRead *own = index < own_reads_.size() ? own_reads_[index] : nullptr;
        return own && fork_guard_.is_ours() ? own->read(out) : 0;
    }
    void read_threads(Since since, OutArray<perf_set_thread> &threads,
                      OutArray<perf_set_count> &counts);
    std::optional<Error> explain(size_t event);
    // For events that count their losses: sets each one's element to its lost records on a CPU.
    void read_losses(int cpu, std::span<uint64_t> lost);
    // Why some group's counts are currently partial, for a reason other than hotplug; or null.
    const char *shortfall();

    void attach(size_t event, int program_fd, uint64_t cookie);
    void detach(size_t event);
    size_t fill_map(size_t event, int map_fd, uint32_t first_key = 0);

    // An event as it was opened, which never changes.
    const Event &event(size_t index) { return member(index).event(); }
    bool belongs_to_a_stream() const { return context_.options.output != nullptr; }
    perf_set_info info();
    // As in info(), but with no allocation.
    bool is_running();
    void describe_events(OutArray<perf_set_event> &out);
    void describe_groups(OutArray<perf_set_group> &out);
    void describe_cpus(OutArray<perf_set_cpu> &out);
    // The sum of the CPUs' gaps.
    uint64_t gaps();
    void duplicate_fds(uint32_t event, OutArray<perf_set_fd> &out);
    // The set's own file descriptors. They are valid until the next call, provided that the set has
    // one user and no watcher thread.
    std::vector<perf_set_fd> borrow_fds(size_t event);
    // The events of a set of the calling thread, if one syscall reads them all and the reading
    // needs no check or correction; or null.
    const Counters *plain_counters() const;

private:
    static constexpr std::chrono::milliseconds watch_interval{250};
    // Twice a second, as the header promises.
    static constexpr std::chrono::milliseconds poll_interval{500};

    // An event, by its group and its index there.
    struct Member {
        Group &group;
        size_t index;

        const Event &event() const { return group.spec().event(index); }
        size_t slot() const { return group.spec().slot(index); }
    };

    [[noreturn]] void refuse_group(uint32_t group) const;
    Member member(size_t event);
    size_t event_count() const;
    KnownCauses causes_for(const Group &group) const;

    void open();
    // Whether the target is the opener, and its events are never polled or reopened once they
    // count.
    bool is_plain() const {
        return context_.target.is_own_thread() && opened_on_.empty() && !may_drop_;
    }
    // Returns false if the target has no thread left.
    bool open_groups();
    void update_tool_events();
    void reopen(std::span<Group> groups);
    void switch_groups(std::span<const Group> groups, bool on) const;
    void read_before_start();
    void stop_quietly() noexcept;
    void follow_threads();
    void notice_exec();
    void stop_awaiting_exec();

    // Checks for CPU hotplug, and for the end of the target.
    size_t poll(bool was_counting);
    bool is_poll_due(bool by_target);
    size_t follow_task_cpus();
    // A failure does not fail the read: the counts are marked partial, and the next poll retries.
    void try_poll(bool was_counting) noexcept;
    // Marks the counts as mixed if children may have added to them, and reopens to exclude those.
    void check_for_children(bool was_counting) noexcept;
    // Marks the groups whose counts the kernel may be silently dropping.
    void check_for_drops();
    const char *why_it_may_drop(const Group &group);
    // An attached program or a filled map must follow hotplug even if nobody reads the set.
    void watch_cpus_if_needed();
    void watch_cpus();
    void start_listener();
    void watch_probed_files();
    void remove_stale_probes();
    void on_wakeup() noexcept;

    bool is_counting() const { return context_.phase != Phase::stopped; }

    void arm(size_t event, TracingHook &hook);
    void attach_sampling(Member target, BpfProgram program);
    void detach_sampling(Member target);
    const BpfProgram *program_of(size_t event);

    ForkGuard fork_guard_{"set"};
    std::mutex mutex_;
    std::chrono::nanoseconds next_poll_{};
    Context context_;
    Scratch scratch_;
    std::optional<CpuFollower> follower_;
    std::vector<Group> groups_;
    // By group, plus one. Later groups take the lock. A lone group is also at index 0.
    std::array<OwnRead *, 16> own_reads_{};
    std::unique_ptr<ThreadCounts> threads_;
    std::optional<ToolClock> tool_clock_;
    std::map<size_t, TracingHook> hooks_; // by event
    std::list<MapFill> fills_;
    CpuList opened_on_; // the CPUs that a task's events are bound to
    bool fills_are_stale_ = false;
    std::optional<Error> poll_failure_;
    std::optional<Error> child_check_failure_; // the cause of the latest mixed flag, if any
    HiddenHits hidden_hits_;
    std::string rate_limit_path_;
    bool may_drop_ = false;                         // the set has a tracepoint or a sampling event
    Fd file_writes_;                                // inotify
    std::multimap<int, ProbedFile *> probed_files_; // by inotify watch descriptor
    // Started before the events open, so that the thread inherits none of them.
    std::optional<PollThread> listener_;
    std::optional<PeriodicThread> watcher_;
};

// A thread that reads its own counters, which are not bound to CPUs, has nothing to poll for.
inline bool Set::is_poll_due(bool by_target) {
    return ((!by_target || !opened_on_.empty() || may_drop_) && coarse_now() >= next_poll_) ||
           (may_drop_ && hidden_hits_.has_new_programs() && is_counting());
}

template <Rows rows, Since since>
inline void Set::read(uint32_t group, OutArray<perf_set_count> &out) {
    const auto lock = fork_guard_.lock(mutex_);
    std::span<Group> groups = groups_;
    if (group != PERF_SET_ALL_GROUPS) {
        if (group >= groups.size()) [[unlikely]] {
            refuse_group(group);
        }
        groups = groups.subspan(group, 1);
    }
    const bool by_target = context_.target.is_calling();
    if (is_poll_due(by_target)) [[unlikely]] {
        try_poll(is_counting());
    }
    bool intact = true;
    for (Group &each : groups) {
        intact &= each.sample(scratch_, by_target);
    }
    if (!intact) [[unlikely]] {
        try_poll(is_counting());
    }
    if (context_.target.has_records()) {
        const ForkGuard::Change change(fork_guard_);
        context_.target.read_records(is_counting());
    }
    if (context_.target.child_watch() && is_counting()) [[unlikely]] {
        check_for_children(true);
    }
    if (tool_clock_) [[unlikely]] {
        update_tool_events();
    }

    size_t needed = 0;
    for (const Group &each : groups) {
        needed += rows == Rows::totals ? each.size() : each.per_cpu_rows();
    }
    out.require(needed);
    for (Group &each : groups) {
        if constexpr (rows == Rows::totals) {
            each.write_totals(out, since, context_.target.flags());
        } else {
            each.write_per_cpu(out, since, context_.target.flags());
        }
        if constexpr (since == since_delta) {
            each.restart(since_delta);
        } else if (rows == Rows::totals && by_target) {
            each.prepare_own_read();
        }
    }
}

} // namespace perfattach

// The C API's handle. A stream holds one too.
struct perf_set : perfattach::Set {
    using Set::Set;
};
