// SPDX-License-Identifier: MIT
// Turns each thread's events and exit records into rows.
#include "set/thread_counts.hpp"

#include "base/count_sum.hpp"

namespace perfattach {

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

void ThreadCounts::apply(const ExitCount &count) {
    const auto known = latest_.find(count.tid);
    if (known == latest_.end() || !known->second->has_ended) {
        return;
    }
    Counted &thread = *known->second;
    Exit &earlier = thread.exits[count.event];
    const Exit sum =
        earlier = {earlier.parts + 1, earlier.raw + count.raw,
                   std::min(earlier.enabled, count.enabled), earlier.running + count.running};
    if (sum.parts < count.parts) {
        return;
    }
    thread.exits.erase(count.event);
    for (const Since since : {since_reset, since_delta}) {
        Rows &rows = thread.last_rows[since];
        if (thread.has_whole_life[since] && !rows.empty()) {
            perf_set_count &row = rows[count.event];
            row = {.flags = row.flags & ~uint32_t{PERF_SET_COUNT_PARTIAL | PERF_SET_COUNT_STARVED},
                   .event = row.event,
                   .cpu = -1};
            Times(sum.enabled, sum.running, 0).add_to(row, sum.raw);
            set_state(row);
        }
    }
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
