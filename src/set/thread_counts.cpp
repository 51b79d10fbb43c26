// SPDX-License-Identifier: MIT
#include "set/thread_counts.hpp"

#include "base/count_sum.hpp"
#include "base/text.hpp"
#include "kernel/fs/files.hpp"
#include "set/opener.hpp"

namespace perfattach {
namespace {

void set_name(perf_set_thread &thread, std::string_view name) {
    std::ranges::fill(thread.name, '\0');
    copy_printable(name, thread.name);
}

} // namespace

ThreadCounts::ThreadCounts(Context &context, std::span<const Group> groups, Scratch &scratch,
                           const Waker *waker)
    : context_(context), groups_(groups), scratch_(scratch), waker_(waker) {
    if (std::ranges::any_of(groups, [](const Group &group) { return group.spec().samples(); })) {
        throw invalid_argument(
            "a set that counts each thread cannot sample; open another for that");
    }
    watch();
    for (const Position &thread : std::exchange(unopened_, {})) {
        open(*thread);
    }
    open_exit_counts();
}

size_t ThreadCounts::fds_needed(Context &context, std::span<const Group> groups) {
    const size_t threads = context.target.threads().size();
    size_t fds = FamilyWatch::fds_needed(context.kernel, threads);
    for (const Group &group : groups) {
        fds += threads * group.spec().fds_per_thread(context);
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
        throw Error(
            EMFILE, PERFATTACH_REASON_LIMIT,
            "there are too few descriptors or too little locked memory to follow {} threads "
            "on every CPU; raise RLIMIT_NOFILE and RLIMIT_MEMLOCK",
            watched.size());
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
            GroupSpec spec(groups_[index].spec().events(), groups_[index].spec().first_event());
            spec.is_for_one_thread = true;
            thread.groups.emplace_back(std::move(spec));
        }
        Opener(context_, scratch_).open_on_thread(thread.groups[index], thread.identity.tid);
    }
}

// Before Linux 5.13, which also brought inherit_thread, nothing serializes the records.
void ThreadCounts::open_exit_counts() {
    if (!can_inherit_to_threads_only(context_.kernel)) {
        return;
    }
    const size_t bytes = ExitCounts::ring_bytes(groups_, threads_.size() - ended_.size());
    for (const Counted &thread : threads_) {
        for (size_t index = 0; index < thread.groups.size(); index++) {
            exit_counts_.add(context_.kernel, groups_[index], thread.groups[index],
                             thread.identity.tid, bytes);
        }
    }
}

void ThreadCounts::follow() {
    // A thread's counts come after the record of its exit.
    exit_counts_.load_heads();
    family_->drain();
    if (family_->failure()) {
        note_missed_threads();
        watch();
    }
    exit_counts_.drain([this](const ExitCount &count) { apply(count); });
    open_new_threads();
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

void ThreadCounts::apply(const ExitCount &count) {
    const auto known = latest_.find(count.tid);
    if (known == latest_.end() || !known->second->has_ended) {
        return;
    }
    Counted &thread = *known->second;
    Exit sum{1, count.raw, count.enabled, count.running};
    if (count.parts > 1) {
        Exit &earlier = thread.exits[count.event];
        earlier = sum = {earlier.parts + 1, earlier.raw + sum.raw,
                         std::min(earlier.enabled, sum.enabled), earlier.running + sum.running};
    }
    for (const Since since : {since_reset, since_delta}) {
        Rows &rows = thread.last_rows[since];
        if (sum.parts == count.parts && thread.has_whole_life[since] && !rows.empty()) {
            perf_set_count &row = rows[count.event];
            row = {.flags = row.flags & ~uint32_t{PERF_SET_COUNT_PARTIAL | PERF_SET_COUNT_STARVED},
                   .event = row.event,
                   .cpu = -1};
            Times(sum.enabled, sum.running, 0).add_to(row, sum.raw);
            set_state(row);
        }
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

ThreadCounts::Rows ThreadCounts::missing_rows() const {
    Rows rows;
    for (const Group &group : groups_) {
        for (size_t index = 0; index < group.size(); index++) {
            perf_set_count &row = rows.emplace_back(group.blank_row(index));
            if (row.state != PERF_SET_STATE_UNSUPPORTED) {
                row.state = PERF_SET_STATE_NOT_COUNTED;
                row.flags |= group.spec().event(index).is_opened() ? PERF_SET_COUNT_PARTIAL : 0;
            }
        }
    }
    return rows;
}

ThreadCounts::Rows ThreadCounts::rows_of(Counted &thread, Since since) {
    if (thread.has_ended) {
        return thread.last_rows[since];
    }
    Rows rows = missing_rows();
    for (Group &group : thread.groups) {
        if (!group.instances().empty()) {
            OutArray out(&rows[group.spec().first_event()], group.size(), sizeof(perf_set_count));
            group.sample(scratch_, false);
            group.write_totals(out, since, 0);
        }
    }
    return rows;
}

void ThreadCounts::add_to_others(Since since, const Rows &rows) {
    if (!others_) {
        others_ = threads_.insert(threads_.begin(), Counted{{0, 0, "[other]"}, true});
    }
    Rows &sums = (*others_)->last_rows[since];
    for (size_t index = 0; index < sums.size(); index++) {
        add_count(sums[index], rows[index]);
    }
    sums = sums.empty() ? rows : sums;
}

void ThreadCounts::note_missed_threads() {
    add_to_others(since_reset, missing_rows());
    add_to_others(since_delta, missing_rows());
}

void ThreadCounts::reopen() {
    follow();
    exit_counts_.clear();
    for (Counted &thread : threads_) {
        if (!thread.has_ended) {
            thread.has_whole_life = {};
            open(thread);
        }
    }
    open_exit_counts();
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

void ThreadCounts::reset() {
    for (; !ended_.empty(); ended_.pop_front()) {
        forget(ended_.front());
    }
    if (others_) {
        threads_.erase(*std::exchange(others_, std::nullopt));
    }
    for (Counted &thread : threads_) {
        thread.has_whole_life = {};
        for (Group &group : thread.groups) {
            group.sample(scratch_, false);
            group.restart(since_reset);
            group.restart(since_delta);
        }
    }
}

void ThreadCounts::read(Since since, OutArray<perf_set_thread> &threads,
                        OutArray<perf_set_count> &counts) {
    std::vector<perf_set_thread> listed;
    Rows all;
    for (Counted &thread : threads_) {
        if (const Rows rows = rows_of(thread, since); !rows.empty()) {
            listed.push_back(thread.identity);
            all.insert(all.end(), rows.begin(), rows.end());
        }
    }
    // What may have spoilt the set's counts may have spoilt any thread's.
    for (perf_set_count &row : all) {
        const auto group = std::ranges::upper_bound(
            groups_, row.event, {}, [](const Group &each) { return each.spec().first_event(); });
        const uint32_t flags =
            context_.target.flags() | (group[-1].last_drops() ? PERF_SET_COUNT_PARTIAL : 0);
        row.flags |= row.state != PERF_SET_STATE_UNSUPPORTED ? flags : 0;
    }
    threads.require(listed.size());
    counts.require(all.size());
    threads.append_all(listed);
    counts.append_all(all);
    if (since == since_delta) {
        for (Counted &thread : threads_) {
            thread.last_rows[since] = Rows();
            thread.has_whole_life[since] = false;
            std::ranges::for_each(thread.groups, [](Group &group) { group.restart(since_delta); });
        }
    }
}

} // namespace perfattach
