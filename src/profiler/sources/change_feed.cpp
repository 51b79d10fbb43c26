// SPDX-License-Identifier: MIT
#include "profiler/sources/change_feed.hpp"

#include "profiler/sources/change_records.hpp"

namespace perfattach {

ChangeFeed::ChangeFeed(const Kernel &kernel, SetOptions scope, size_t memory, const Waker &waker) {
    constexpr size_t most_per_cpu = size_t{128} * 1024;
    constexpr size_t least_per_cpu = size_t{8} * 1024;
    scope.cpus.reset();
    scope.sample_hz = scope.sample_period = 0;
    Event event{.name = "dummy", .encodings = {{dummy_attr()}}, .mode_is_set = true};
    ask_for_changes(event.encodings.front().attr);
    const size_t share = memory / OnlineCpus(kernel).list().size();
    open_within_locked_memory(
        Rings::size_within(std::clamp(share, least_per_cpu, most_per_cpu)), least_per_cpu,
        [&](size_t bytes) { rings_.emplace(kernel, std::vector{event}, scope, bytes, waker); });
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
