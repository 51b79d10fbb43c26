// SPDX-License-Identifier: MIT
#include "set/target.hpp"

#include "kernel/cgroup.hpp"
#include "kernel/files.hpp"

#include <perfattach/count.h>

#include <algorithm>

namespace perfattach {

Target::Target(const Kernel &kernel, const SetOptions &options)
    : kernel_(kernel), options_(options) {
    if (options.scope == PERF_SET_SCOPE_CGROUP) {
        folder_ = open_cgroup(kernel, options.cgroup);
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
        folder_ = open_folder(kernel.proc(std::to_string(pid_)));
        const auto status = folder_ ? read_task_status(folder_) : std::nullopt;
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
    if ((flags_ & PERF_SET_COUNT_ENDED) != 0) {
        return {};
    }
    if (options_.scope == PERF_SET_SCOPE_THREAD) {
        return {pid_};
    }
    return list_threads(kernel_, pid_, options_.has(PERF_SET_CHILDREN));
}

Place Target::place(pid_t thread, int cpu) const {
    if (options_.scope == PERF_SET_SCOPE_CGROUP) {
        return {folder_.get(), cpu, PERF_FLAG_PID_CGROUP};
    }
    return {thread, cpu};
}

bool Target::has_untraceable_heirs() const {
    return !relatives_at_open_.empty() &&
           !std::ranges::includes(relatives_at_open_, list_threads(kernel_, pid_, true));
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

// A fork copies them under a lock of its thread, which opening any event there takes too.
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

void Target::watch() {
    if (!options_.is_task() || !folder_) {
        return;
    }
    Opened witness = kernel_.open_event(dummy_attr(), {pid_}, -1);
    // ESRCH is a process whose first thread has exited; procfs alone tells its end.
    if (witness.error != 0 && witness.error != ESRCH) {
        throw system_error(witness.error, "watch the target");
    }
    witness_ = std::move(witness.fd);
    if (EventPage page(witness_); page) {
        witness_page_ = std::move(page);
    }
}

size_t Target::fds_needed() const {
    if (!folder_) {
        return 0;
    }
    return options_.is_task() ? 2 : 1;
}

void Target::look() {
    if ((flags_ & PERF_SET_COUNT_ENDED) != 0) {
        return;
    }
    if (options_.is_task() && folder_) {
        look_at_other_process();
    } else if (folder_ ? cgroup_was_removed(folder_) : opener_ && !own_thread_exists(pid_)) {
        flags_ |= PERF_SET_COUNT_ENDED;
    }
}

void Target::look_at_other_process() {
    if (witness_page_ && !has_hung_up(witness_)) {
        return;
    }
    const auto status = read_task_status(folder_);
    if (!status || (status->exited && (status->last || options_.scope == PERF_SET_SCOPE_THREAD))) {
        flags_ |= PERF_SET_COUNT_ENDED;
    }
    // An exec that makes a task undumpable takes its events away. Of a zombie, only its ids tell.
    // So do they of su and sudo, which make all their ids root's.
    if (witness_page_ && status &&
        (status->undumpable || (status->set_id && !at_open_.set_id) ||
         (status->root && !at_open_.root))) {
        flags_ |= PERF_SET_COUNT_CUT_OFF | PERF_SET_COUNT_PARTIAL;
    }
}

} // namespace perfattach
