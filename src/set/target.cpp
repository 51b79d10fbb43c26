// SPDX-License-Identifier: MIT
#include "set/target.hpp"

#include "kernel/cgroup/cgroup.hpp"
#include "kernel/fs/files.hpp"

#include <perfattach/count.h>

#include <algorithm>

namespace perfattach {

Target::Target(const Kernel &kernel, const SetOptions &options)
    : kernel_(kernel), options_(options) {
    if (options.scope == PERF_SET_SCOPE_CGROUP) {
        directory_ = open_cgroup(find_cgroup(kernel, options.cgroup));
    }
    if (!options.is_task()) {
        return;
    }
    const bool is_thread = options.scope == PERF_SET_SCOPE_THREAD;
    const pid_t caller = is_thread ? own_thread_id() : getpid();
    pid_ = options.pid != 0 ? options.pid : caller;
    if (pid_ == caller && !options.inherits()) {
        opener_.emplace();
        return;
    }
    require_own_procfs(kernel);
    if (pid_ != caller || is_thread) {
        directory_ = open_directory(kernel.proc(std::to_string(pid_)));
        const auto status = directory_ ? read_task_status(directory_) : std::nullopt;
        if (!status) {
            throw gone();
        }
        at_open_ = *status;
    }
    if (is_thread && options.inherits()) {
        relatives_at_open_ = list_threads(kernel, pid_, true);
    }
}

std::vector<pid_t> Target::threads() const {
    if (!options_.is_task()) {
        return {-1};
    }
    const bool has_ended = (flags_ & PERF_SET_COUNT_ENDED) != 0;
    if (options_.scope == PERF_SET_SCOPE_THREAD) {
        return has_ended ? std::vector<pid_t>() : std::vector{pid_};
    }
    std::vector<pid_t> threads = has_ended
                                     ? std::vector<pid_t>()
                                     : list_threads(kernel_, pid_, options_.has(PERF_SET_CHILDREN));
    // Orphans are under another parent in procfs.
    if (family_) {
        family_->drain();
        std::set<pid_t> all(threads.begin(), threads.end());
        for (const auto &[thread, process] : family_->threads()) {
            all.insert(thread);
        }
        threads.assign(all.begin(), all.end());
    }
    return threads;
}

Place Target::place(pid_t thread, int cpu) const {
    if (options_.scope == PERF_SET_SCOPE_CGROUP) {
        return {directory_.get(), cpu, PERF_FLAG_PID_CGROUP};
    }
    return {thread, cpu};
}

bool Target::has_untracked_children() const {
    if (relatives_at_open_.empty()) {
        return false;
    }
    if (family_) {
        family_->drain();
        if (!family_->failure()) {
            return family_->threads().size() > family_->threads().count(pid_);
        }
    }
    return !std::ranges::includes(relatives_at_open_, list_threads(kernel_, pid_, true));
}

bool Target::has_hidden_descendants() const {
    return options_.scope == PERF_SET_SCOPE_PROCESS && options_.has(PERF_SET_CHILDREN) &&
           !can_list_children(kernel_);
}

bool Target::accept_children() {
    if (can_list_children(kernel_)) {
        child_watch_.emplace(kernel_, pid_);
    } else if (!options_.tolerates_children) {
        return false;
    }
    passes_to_children_ = true;
    return true;
}

// A fork copies the events under a per-thread lock, which opening an event there also takes.
void Target::wait_for_forks(std::span<const pid_t> threads) const {
    for (const pid_t thread : threads) {
        kernel_.open_event(dummy_attr(), {thread}, -1);
    }
}

Error Target::gone() const {
    return {ESRCH, PERFATTACH_REASON_NO_TARGET,
            "there is no {} {}: it has exited, or is in another pid namespace",
            options_.scope == PERF_SET_SCOPE_THREAD ? "thread" : "process", pid_};
}

bool Target::watch_clones(std::span<const pid_t> threads) {
    clones_.reset();
    if (options_.scope != PERF_SET_SCOPE_PROCESS || options_.is_embedded) {
        return true;
    }
    const bool has_missed =
        clones_.emplace(kernel_, threads, options_.has(PERF_SET_CHILDREN)).has_missed_a_task();
    if (has_missed || clones_->is_clear()) {
        clones_.reset();
    }
    return !has_missed;
}

void Target::watch(const Waker *waker) {
    if (follows_family(options_)) {
        // A task that is created meanwhile may or may not have inherited the watch.
        constexpr int most_listings = 8;
        std::vector<pid_t> before;
        for (int listing = 0; listing < most_listings; listing++) {
            std::vector<pid_t> now = threads();
            if (family_ && std::ranges::includes(before, now)) {
                break;
            }
            family_.reset();
            family_.emplace(kernel_, before = std::move(now), waker);
        }
    }
    if (options_.is_task() && directory_) {
        thread_watch_.emplace(kernel_, pid_);
    }
}

size_t Target::fds_needed() const {
    const size_t family =
        follows_family(options_) ? FamilyWatch::fds_needed(kernel_, threads().size()) : 0;
    if (!directory_) {
        return family;
    }
    return family + (options_.is_task() ? 2 : 1);
}

void Target::read_records(bool is_counting) {
    if (family_) {
        family_->drain();
        shortfall_ = family_->failure() ? family_->failure() : shortfall_;
    }
    // A cut-off while the set is stopped affects only what is counted later.
    if (is_counting &&
        ((thread_watch_ && thread_watch_->was_cut_off()) || (family_ && family_->was_cut_off()))) {
        flags_ |= PERF_SET_COUNT_CUT_OFF | PERF_SET_COUNT_PARTIAL;
    }
    if (clones_ && clones_->has_missed_a_task()) {
        shortfall_ = "a thread was making another throughout the open, which was therefore missed; "
                     "open the set again";
    }
    if (clones_ && clones_->is_clear()) {
        clones_.reset();
    }
    flags_ |= shortfall_ ? PERF_SET_COUNT_PARTIAL : 0;
}

void Target::poll(bool is_counting) {
    read_records(is_counting);
    if ((flags_ & PERF_SET_COUNT_ENDED) != 0) {
        return;
    }
    if (options_.is_task() && directory_) {
        poll_other_process();
    } else if (directory_ ? cgroup_was_removed(directory_) : opener_ && !own_thread_exists(pid_)) {
        flags_ |= PERF_SET_COUNT_ENDED;
    }
}

void Target::poll_other_process() {
    const bool is_watched = thread_watch_ && *thread_watch_;
    if (is_watched && !thread_watch_->has_ended()) {
        return;
    }
    const auto status = read_task_status(directory_);
    if (!status || (status->exited && (status->last || options_.scope == PERF_SET_SCOPE_THREAD))) {
        flags_ |= PERF_SET_COUNT_ENDED;
    }
    if (!status && !family_ && thread_watch_ && thread_watch_->lacks_memory()) {
        shortfall_ = "there was no locked memory for watching the target, so it may have been cut "
                     "off at an exec; raise RLIMIT_MEMLOCK";
        flags_ |= PERF_SET_COUNT_PARTIAL;
    }
    // The thread watch misses an exec by a non-leader thread. For a zombie, only its credentials
    // show the exec. The same holds for su and sudo, which set all their ids to root's.
    if (!family_ && status && (options_.scope == PERF_SET_SCOPE_PROCESS || !is_watched) &&
        ((status->undumpable && !at_open_.undumpable) || (status->set_id && !at_open_.set_id) ||
         (status->root && !at_open_.root))) {
        flags_ |= PERF_SET_COUNT_CUT_OFF | PERF_SET_COUNT_PARTIAL;
    }
}

} // namespace perfattach
