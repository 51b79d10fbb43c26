// SPDX-License-Identifier: MIT
// Starts, stops and closes a set, and keeps it open as the machine changes.
#include "set/set.hpp"

#include "set/opener.hpp"

namespace perfattach {
namespace {

constexpr const char *children_lost = "the events had to be reopened, which lost the threads and "
                                      "children that the thread had made; use the process scope";

} // namespace

// Call it before the set starts or stops counting.
void Set::update_tool_events() {
    if (tool_clock_) {
        const NoCancellation no_cancellation;
        tool_clock_->update(is_counting());
        for (Group &group : groups_) {
            group.advance_tool_events(*tool_clock_);
        }
    }
}

// A forked child may keep the events open, so closing them would not be enough.
Set::~Set() {
    watcher_.reset();
    listener_.reset();
    if (fork_guard_.is_ours() && is_counting()) {
        stop_quietly();
    }
}

void Set::start() {
    const auto lock = fork_guard_.lock(mutex_);
    const ForkGuard::Change change(fork_guard_);
    update_tool_events();
    stop_awaiting_exec();
    follow_threads();
    const bool was_counting = is_counting();
    check_for_children(was_counting);
    if (was_counting) {
        read_before_start();
    } else {
        hidden_hits_.mark_seen();
    }
    try {
        for (auto &entry : hooks_) {
            const Member target = member(entry.first);
            target.group.spec().attributing_errors("cannot attach to", target.index,
                                                   [&] { arm(entry.first, entry.second); });
        }
        switch_groups(groups_, true);
        if (threads_) {
            threads_->switch_groups(true);
        }
    } catch (...) {
        if (!was_counting) {
            stop_quietly();
        }
        throw;
    }
    context_.phase = Phase::running;
    // Only running events show whether their CPU has been offline since the stop.
    if (follower_ || !opened_on_.empty()) {
        try_poll(was_counting);
        std::ranges::for_each(groups_, &Group::note_missing_instances);
    }
    context_.target.read_records(true);
    check_for_drops();
}

void Set::set_paused(size_t group, bool is_paused) {
    const auto lock = fork_guard_.lock(mutex_);
    const ForkGuard::Change change(fork_guard_);
    groups_.at(group).is_paused = is_paused;
    if (context_.phase == Phase::running) {
        switch_groups({&groups_[group], 1}, !is_paused);
    }
}

void Set::stop() {
    const auto lock = fork_guard_.lock(mutex_);
    const ForkGuard::Change change(fork_guard_);
    if (!context_.target.is_calling() || !opened_on_.empty() || may_drop_) {
        try_poll(is_counting());
    }
    context_.target.read_records(is_counting());
    update_tool_events();
    stop_awaiting_exec();
    follow_threads();
    if (threads_) {
        threads_->switch_groups(false);
    }
    switch_groups(groups_, false);
    if (threads_) {
        // A thread that started meanwhile has run uncounted, which only a running set flags.
        follow_threads();
        threads_->switch_groups(false);
    }
    for (auto &[event, hook] : hooks_) {
        hook.disarm();
    }
    const bool was_counting = std::exchange(context_.phase, Phase::stopped) != Phase::stopped;
    std::ranges::for_each(groups_, [](Group &group) { group.set_drops(nullptr); });
    read_before_start();
    check_for_children(was_counting);
}

// Enabling ends a pinned group's eviction, and adds enabled time to events that hotplug has killed.
void Set::read_before_start() {
    for (Group &group : groups_) {
        if (group.spec().may_multiplex() && (follower_ || group.spec().is_pinned())) {
            group.sample(scratch_, false);
        }
    }
}

// A thread that is being created can copy its parent's state just before the switch, and join the
// event's list of inherited copies just after. It and its children would keep the old state. So the
// switch is repeated once the clones in progress have finished, until no new thread has appeared.
void Set::switch_groups(std::span<const Group> groups, bool on) const {
    constexpr int most_rounds = 4;
    const auto switch_all = [&] {
        for (const Group &group : groups) {
            on && !group.is_paused ? group.start(context_.kernel) : group.stop(context_.kernel);
        }
    };
    switch_all();
    std::vector<pid_t> seen;
    for (int round = 0; round < most_rounds && context_.options.inherits(); round++) {
        std::vector<pid_t> threads = if_readable([&] { return context_.target.threads(); });
        if (std::ranges::includes(seen, threads)) {
            break;
        }
        context_.target.wait_for_forks(threads);
        switch_all();
        seen = std::move(threads);
    }
}

void Set::stop_quietly() noexcept {
    for (const Group &group : groups_) {
        group.disable_for_good(context_.kernel);
    }
    if (threads_) {
        threads_->stop_quietly();
    }
    for (auto &[event, hook] : hooks_) {
        hook.disarm();
    }
}

void Set::reset() {
    const auto lock = fork_guard_.lock(mutex_);
    // Poll first, so that a gap from before the reset is not reported after it.
    if (follower_) {
        try_poll(is_counting());
    }
    check_for_children(is_counting());
    update_tool_events();
    for (Group &group : groups_) {
        group.sample(scratch_, false);
    }
    for (Group &group : groups_) {
        group.restart(since_reset);
        group.restart(since_delta);
    }
    if (threads_) {
        follow_threads();
        threads_->reset();
    }
}

void Set::read_threads(Since since, OutArray<perf_set_thread> &threads,
                       OutArray<perf_set_count> &counts) {
    const ForkGuard::Lock lock(fork_guard_, mutex_);
    if (!threads_) {
        throw invalid_argument(
            "the set does not count each thread; open it with PERF_SET_PER_THREAD");
    }
    try_poll(is_counting());
    follow_threads();
    threads_->read(since, threads, counts);
}

void Set::follow_threads() {
    if (threads_) {
        const ForkGuard::Change change(fork_guard_);
        threads_->follow();
        // A thread that started after the exec must not wait for another.
        notice_exec();
        threads_->open_new_threads();
    }
}

void Set::read_losses(int cpu, std::span<uint64_t> lost) {
    const auto lock = fork_guard_.lock(mutex_);
    for (Group &group : groups_) {
        group.read_losses(cpu, scratch_, lost);
    }
}

void Set::notice_exec() {
    if (context_.phase != Phase::awaiting_exec) {
        return;
    }
    for (const Group &group : groups_) {
        for (const Instance &instance : group.instances()) {
            // An evicted group has no readable time, but it has been enabled.
            if (instance.counters && instance.counters.kernel_time(scratch_) != 0) {
                context_.phase = Phase::running;
                return;
            }
        }
    }
}

// enable_on_exec cannot be cleared, so the events are reopened without it.
void Set::stop_awaiting_exec() {
    notice_exec();
    if (context_.phase != Phase::awaiting_exec) {
        return;
    }
    context_.phase = Phase::stopped;
    try {
        reopen(groups_);
    } catch (...) {
        context_.phase = Phase::awaiting_exec;
        throw;
    }
}

void Set::reopen(std::span<Group> groups) {
    context_.target.poll(is_counting());
    const bool loses_children = context_.target.has_untracked_children();
    fills_are_stale_ = true;
    if (follower_) {
        follower_->note_reopening();
    }
    Opener(context_, scratch_).open(groups);
    for (Group &group : loses_children ? groups : std::span<Group>()) {
        group.mark_partial(children_lost);
    }
    if (threads_) {
        threads_->reopen();
    }
    if (!fills_.empty()) {
        try_poll(is_counting());
    }
}

size_t Set::refresh() {
    const auto lock = fork_guard_.lock(mutex_);
    return poll(is_counting());
}

size_t Set::poll(bool was_counting) try {
    const NoCancellation no_cancellation;
    const ForkGuard::Change change(fork_guard_);
    next_poll_ = coarse_now() + poll_interval;
    context_.target.poll(is_counting());
    remove_stale_probes();
    if (is_counting()) {
        check_for_drops();
    }
    const bool fills_were_stale = std::exchange(fills_are_stale_, true);
    // The kernel refuses new events for a cgroup that is gone.
    const bool ended = (context_.target.flags() & PERF_SET_COUNT_ENDED) != 0;
    size_t changed = 0;
    if (!ended) {
        changed = follower_ ? follower_->follow(groups_, was_counting).size() : follow_task_cpus();
    }
    if (fills_were_stale || changed > 0) {
        std::ranges::for_each(fills_, &MapFill::update);
    }
    fills_are_stale_ = false;
    poll_failure_.reset();
    return changed;
} catch (...) {
    // A CPU may have come online unnoticed.
    if (is_counting()) {
        std::ranges::for_each(groups_, &Group::note_gap);
    }
    throw;
}

// A task's events survive hotplug. Only a CPU that they were never opened on needs a reopen.
size_t Set::follow_task_cpus() {
    context_.covered_cpus.update();
    if (opened_on_.empty() || opened_on_ == context_.covered_cpus.cpus()) {
        return 0;
    }
    const CpuList arrived = context_.covered_cpus.cpus() - opened_on_;
    const CpuList before = std::exchange(opened_on_, context_.covered_cpus.cpus());
    try {
        notice_exec();
        reopen(groups_);
    } catch (...) {
        opened_on_ = before;
        throw;
    }
    std::ranges::for_each(arrived, [&](int cpu) { context_.covered_cpus.note_gap(cpu); });
    return arrived.size();
}

void Set::check_for_children(bool was_counting) noexcept {
    const std::optional<ChildWatch> &watch = context_.target.child_watch();
    if (!watch) {
        return;
    }
    const NoCancellation no_cancellation;
    try {
        const ChildWatch::Verdict verdict = watch->new_children();
        if (verdict == ChildWatch::Verdict::none) {
            return;
        }
        // The caller may have mapped a sampling event's ring, which a reopen would invalidate.
        const auto samples = [](const Group &group) { return group.spec().samples(); };
        if (verdict == ChildWatch::Verdict::some && !context_.options.tolerates_children &&
            std::ranges::none_of(groups_, samples)) {
            const ForkGuard::Change change(fork_guard_);
            notice_exec();
            context_.target.reopen_without_children([&] {
                for (Group &group : groups_) {
                    if (group.spec().inherits(context_)) {
                        reopen({&group, 1});
                    }
                }
            });
        }
        child_check_failure_.reset();
    } catch (const Error &error) {
        // The watch stays as it was, so the next call tries again.
        child_check_failure_ = error;
    } catch (const std::exception &) {
        child_check_failure_.reset();
    }
    for (Group &group : was_counting ? groups_ : std::span<Group>()) {
        if (group.spec().inherits(context_)) {
            group.flag(PERF_SET_COUNT_MIXED);
        }
    }
}

void Set::try_poll(bool was_counting) noexcept {
    try {
        poll(was_counting);
    } catch (const Error &error) {
        poll_failure_ = error;
    } catch (const std::exception &) {
        poll_failure_.reset();
    }
}

} // namespace perfattach
