// SPDX-License-Identifier: MIT
#include "profiler/sources/change_feed.hpp"

#include "profiler/sources/change_records.hpp"

namespace perfattach {

ChangeFeed::ChangeFeed(const Kernel &kernel, SetOptions scope, size_t memory, const Waker &waker) {
    perf_event_attr attr = dummy_attr();
    ask_for_changes(attr);
    open_for_task_records(rings_, kernel, attr, std::move(scope), memory, waker);
}

std::vector<Change> ChangeFeed::take() {
    std::vector<Change> changes;
    for (Rings::Ring &ring : rings_->rings()) {
        ring.buffer.load_head();
        const bool is_full = ring.buffer.may_have_overflowed();
        for (; !ring.buffer.empty(); ring.buffer.pop()) {
            auto change = decode_change(ring.buffer.front(spare_));
            // The kernel reports a loss only with the next record, so a full ring may have shown it
            // first.
            const bool is_known_loss = std::exchange(ring.was_full, false);
            if (!change) {
                continue;
            }
            const uint64_t previous = std::exchange(ring.last_time, change->time);
            if (change->kind == Change::Kind::lost) {
                change->until = std::exchange(change->time, previous);
            }
            forks_ += change->kind == Change::Kind::fork ? 1 : 0;
            if (change->kind != Change::Kind::lost || !is_known_loss) {
                changes.push_back(std::move(*change));
            }
        }
        if (is_full) {
            changes.push_back({.time = ring.last_time, .until = monotonic_now()});
            ring.was_full = true;
        }
    }
    return changes;
}

} // namespace perfattach
