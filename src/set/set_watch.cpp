// SPDX-License-Identifier: MIT
// A set's background threads, and the checks for what can silently spoil its counts.
#include "set/set.hpp"

#include "kernel/fs/files.hpp"

#include <sys/inotify.h>
#include <unistd.h>

namespace perfattach {

namespace {

constexpr const char *hidden_by_program =
    "a BPF program on its tracepoint may return 0, which hides the hit from every counter; have "
    "the program end in 'return 1'";

// After unshare(CLONE_NEWPID) a process cannot start threads. Its set then polls only when called.
template <typename Start>
void unless_threads_are_ruled_out(Start start) try {
    start();
} catch (const Error &error) {
    if (error.code() != EINVAL) {
        throw;
    }
}

} // namespace

void Set::start_listener() {
    unless_threads_are_ruled_out([this] {
        listener_.emplace("perfattach-set", [this] { on_wakeup(); });
        watch_probed_files();
    });
}

void Set::watch_cpus() {
    watcher_.emplace("perfattach-cpus", watch_interval, [this] {
        const std::lock_guard lock(mutex_);
        try_poll(is_counting());
    });
}

// In a thread-scope set with children, the watcher thread would inherit the events.
void Set::watch_cpus_if_needed() {
    const SetOptions &options = context_.options;
    const bool would_inherit = options.scope == PERF_SET_SCOPE_THREAD && options.inherits();
    if (!watcher_ && !options.is_embedded && (follower_ || !opened_on_.empty()) && !would_inherit) {
        unless_threads_are_ruled_out([this] { watch_cpus(); });
    }
}

// If inotify's limits are exhausted, a write is noticed only at the next poll.
void Set::watch_probed_files() {
    for (const Group &group : groups_) {
        for (const size_t index : group.spec().members()) {
            ProbedFile *file = group.spec().event(index).file.get();
            if (file && !file_writes_) {
                file_writes_ = Fd(inotify_init1(IN_CLOEXEC | IN_NONBLOCK));
            }
            if (file && file_writes_) {
                probed_files_.emplace(
                    inotify_add_watch(file_writes_.get(), file->link().c_str(), IN_MODIFY), file);
                listener_->waker().watch(file_writes_.get());
            }
        }
    }
}

void Set::on_wakeup() noexcept {
    const std::lock_guard lock(mutex_);
    const ForkGuard::Change change(fork_guard_);
    try {
        remove_stale_probes();
        follow_threads();
        context_.target.read_records(is_counting());
    } catch (const std::exception &) {
        std::ranges::for_each(groups_, &Group::note_gap);
    }
}

// The kernel would insert the probe into the new program at the old offset, and corrupt it.
void Set::remove_stale_probes() {
    inotify_event notification{}; // the watches are on files, so no name follows
    // NOLINTNEXTLINE(clang-analyzer-unix.BlockInCriticalSection): it is nonblocking.
    while (file_writes_ && ::read(file_writes_.get(), &notification, sizeof notification) > 0) {
        for (auto [at, end] = probed_files_.equal_range(notification.wd); at != end; ++at) {
            if (notification.mask & IN_MODIFY) {
                at->second->note_write();
            }
        }
    }
    bool has_closed_some = false;
    for (Group &group : groups_) {
        if (!group.spec().stale_probe()) {
            continue;
        }
        group.mark_partial("the probed file was changed in place");
        for (auto &[event, hook] : hooks_) {
            if (&member(event).group == &group) {
                hook.disarm();
            }
        }
        for (Instance &instance : group.instances()) {
            if (instance.counters) {
                group.retire(context_.kernel, instance, true, scratch_);
                fills_are_stale_ = has_closed_some = true;
            }
        }
    }
    if (threads_ && has_closed_some) {
        threads_->reopen();
    }
}

void Set::check_for_drops() {
    for (Group &group : may_drop_ ? groups_ : std::span<Group>()) {
        for (const size_t index : group.spec().members()) {
            if (const Event &event = group.spec().event(index);
                event.source == Source::tracepoint &&
                hidden_hits_.has_new_program_on(event.encodings.front().attr.config)) {
                group.set_drops(hidden_by_program);
            }
        }
        group.set_drops(why_it_may_drop(group));
    }
    hidden_hits_.mark_seen();
}

const char *Set::why_it_may_drop(const Group &group) {
    const GroupSpec &spec = group.spec();
    const auto instance = std::ranges::find_if(
        group.instances(), [](const Instance &each) { return static_cast<bool>(each.counters); });
    const auto most_hz = spec.samples() ? read_integer(rate_limit_path_) : std::nullopt;
    for (const size_t index :
         instance != group.instances().end() ? spec.members() : std::span<const size_t>()) {
        const Event &event = spec.event(index);
        if (most_hz && event.may_be_throttled(*most_hz)) {
            return "it can sample so fast that the kernel throttles it, and it does not count "
                   "meanwhile; sample less often, or raise kernel.perf_event_max_sample_rate";
        }
        if (event.source == Source::tracepoint &&
            hidden_hits_.are_possible(context_.kernel,
                                      instance->counters.fd(0, spec.slot(index)))) {
            return hidden_by_program;
        }
    }
    return nullptr;
}

} // namespace perfattach
