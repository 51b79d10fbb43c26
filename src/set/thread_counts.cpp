// SPDX-License-Identifier: MIT
// Follows the threads as they start and end, and gives each its events.
#include "set/thread_counts.hpp"

#include "base/text.hpp"
#include "kernel/cpus.hpp"
#include "kernel/fs/files.hpp"
#include "set/opener.hpp"

namespace perfattach {
namespace {

void set_name(perf_set_thread &thread, std::string_view name) {
    std::ranges::fill(thread.name, '\0');
    copy_printable(name, thread.name);
}

void refuse_sampling(std::span<const Group> groups) {
    if (std::ranges::any_of(groups, [](const Group &group) { return group.spec().samples(); })) {
        throw invalid_argument(
            "a set that counts each thread cannot sample; open another for that");
    }
}

GroupSpec spec_for_one_thread(const Group &group) {
    GroupSpec spec(group.spec().events(), group.spec().first_event());
    spec.is_for_one_thread = true;
    return spec;
}

} // namespace

ThreadCounts::ThreadCounts(Context &context, std::span<const Group> groups, Scratch &scratch,
                           const Waker *waker)
    : context_(context), groups_(groups), scratch_(scratch), waker_(waker) {
    refuse_sampling(groups);
    watch();
    for (const Position &thread : std::exchange(unopened_, {})) {
        open(*thread);
    }
    exit_counts_.open(context_, groups_);
}

size_t ThreadCounts::fds_needed(Context &context, std::span<const Group> groups) {
    refuse_sampling(groups);
    const size_t threads = context.target.threads().size();
    size_t fds = threads * present_cpus(context.kernel).size();
    for (const Group &group : groups) {
        fds += threads * spec_for_one_thread(group).fds_per_thread(context);
    }
    return fds;
}

// Starts over from the threads that exist now.
void ThreadCounts::watch() {
    // A thread that is created meanwhile may or may not have inherited the watch.
    constexpr int most_listings = 8;
    std::vector<pid_t> watched;
    std::vector<pid_t> living = context_.target.threads();
    bool is_stable = false;
    for (int listing = 0; listing < most_listings && !is_stable; listing++) {
        family_.reset();
        family_.emplace(context_.kernel, watched = living, waker_,
                        [this](const ThreadChange &change) { apply(change); });
        living = context_.target.threads();
        is_stable = std::ranges::includes(watched, living);
    }
    if (family_->failure()) {
        throw Error(EPERM, PERFATTACH_REASON_LIMIT,
                    "there is too little locked memory to follow the threads on every CPU; raise "
                    "RLIMIT_MEMLOCK");
    }
    for (const auto &[tid, thread] : std::map(latest_)) {
        if (!thread->has_ended && !std::ranges::binary_search(living, tid)) {
            end(thread);
        }
    }
    for (const pid_t tid : living) {
        const auto known = latest_.find(tid);
        const auto text_of = [&](const char *file) {
            return read_text(context_.kernel.proc(fmt::format("{}/{}", tid, file))).value_or("");
        };
        if (known == latest_.end() || known->second->has_ended) {
            const auto pid = parse_number(status_field(text_of("status"), "Tgid"));
            add(static_cast<pid_t>(pid.value_or(0)), tid, text_of("comm"));
        } else if (const std::string name = text_of("comm"); !name.empty()) {
            set_name(known->second->identity, name);
        }
    }
    if (!is_stable) {
        note_missed_threads();
    }
}

ThreadCounts::Position ThreadCounts::add(pid_t pid, pid_t tid, std::string_view name) {
    const auto thread = threads_.insert(threads_.end(), Counted{{pid, tid}});
    set_name(thread->identity, name);
    latest_.insert_or_assign(tid, thread);
    unopened_.push_back(thread);
    return thread;
}

void ThreadCounts::open(Counted &thread) {
    for (size_t index = 0; index < groups_.size(); index++) {
        if (index == thread.groups.size()) {
            thread.groups.emplace_back(spec_for_one_thread(groups_[index]));
        }
        Opener(context_, scratch_).open_on_thread(thread.groups[index], thread.identity.tid);
    }
}

// A failure must not fail a stop or a read. The next call tries again.
void ThreadCounts::watch_again() {
    note_missed_threads();
    try {
        watch();
    } catch (const Error &) {
        family_.reset();
    }
}

void ThreadCounts::follow() {
    // A thread's counts come after the record of its exit.
    exit_counts_.load_heads();
    if (family_) {
        family_->drain();
    }
    if (!family_ || family_->failure()) {
        watch_again();
    }
    exit_counts_.drain([this](const ExitCount &count) { apply(count); });
    for (; ended_.size() > PERF_SET_MAX_ENDED_THREADS; ended_.pop_front()) {
        for (const Since since : {since_reset, since_delta}) {
            if (const Rows &rows = ended_.front()->last_rows[since]; !rows.empty()) {
                add_to_others(since, rows);
            }
        }
        forget(ended_.front());
    }
}

// A thread whose events cannot be opened has partial rows with no value, until its exit.
void ThreadCounts::open_new_threads() {
    for (; !unopened_.empty(); unopened_.pop_back()) {
        try {
            if (!unopened_.back()->has_ended) {
                open(*unopened_.back());
            }
        } catch (const Error &) {
            continue;
        }
    }
}

void ThreadCounts::apply(const ThreadChange &change) {
    if (change.pid != context_.target.pid() && !context_.options.has(PERF_SET_CHILDREN)) {
        return;
    }
    auto known = latest_.find(change.tid);
    bool is_living = known != latest_.end() && !known->second->has_ended;
    if (change.kind == ThreadChange::started && !is_living) {
        const auto creator = latest_.find(change.creator);
        const auto thread = add(change.pid, change.tid,
                                creator != latest_.end() ? creator->second->identity.name : "");
        thread->has_whole_life = {true, true};
        return;
    }
    // An exec gives its thread the id of the leader, which has ended by then.
    if (change.kind == ThreadChange::ran_exec && !is_living) {
        const auto survivor = std::ranges::find_if(latest_, [&](const auto &entry) {
            return entry.second->identity.pid == change.pid && !entry.second->has_ended;
        });
        if (survivor != latest_.end()) {
            known = latest_.insert_or_assign(change.tid, survivor->second).first;
            known->second->identity.tid = change.tid;
            latest_.erase(survivor);
            is_living = true;
        }
    }
    if (is_living && change.kind == ThreadChange::ended) {
        end(known->second);
    } else if (is_living && change.kind != ThreadChange::started) {
        set_name(known->second->identity,
                 {change.name.data(), strnlen(change.name.data(), change.name.size())});
    }
}

void ThreadCounts::end(Position thread) {
    for (const Since since : {since_reset, since_delta}) {
        thread->last_rows[since] = rows_of(*thread, since);
        for (perf_set_count &row : thread->last_rows[since]) {
            row.flags |= PERF_SET_COUNT_ENDED;
        }
    }
    ended_.push_back(thread);
    thread->has_ended = true;
    thread->groups = std::vector<Group>();
}

void ThreadCounts::forget(Position thread) {
    if (const auto known = latest_.find(thread->identity.tid);
        known != latest_.end() && known->second == thread) {
        latest_.erase(known);
    }
    std::erase(unopened_, thread);
    threads_.erase(thread);
}

void ThreadCounts::reopen() {
    follow();
    unopened_.clear();
    exit_counts_.clear();
    for (Counted &thread : threads_) {
        if (!thread.has_ended) {
            thread.has_whole_life = {};
            open(thread);
        }
    }
    exit_counts_.open(context_, groups_);
}

void ThreadCounts::switch_groups(bool on) const {
    for (const Counted &thread : threads_) {
        for (const Group &group : thread.groups) {
            on ? group.start(context_.kernel) : group.stop(context_.kernel);
        }
    }
}

void ThreadCounts::stop_quietly() const noexcept {
    for (const Counted &thread : threads_) {
        for (const Group &group : thread.groups) {
            group.disable_for_good(context_.kernel);
        }
    }
}

} // namespace perfattach
