// SPDX-License-Identifier: MIT
#include "profiler/change_feed.hpp"

#include "profiler/records.hpp"

namespace perfattach {

ChangeFeed::ChangeFeed(SetOptions scope, size_t memory, const Doorbell &doorbell) {
    constexpr size_t most_per_cpu = size_t{128} * 1024;
    constexpr size_t least_per_cpu = size_t{8} * 1024;
    scope.cpus.reset();
    scope.sample_hz = scope.sample_period = 0;
    Event event{.name = "dummy", .encodings = {{dummy_attr()}}, .mode_is_set = true};
    ask_for_changes(event.encodings.front().attr);
    const size_t share = memory / OnlineCpus(Kernel::real()).list().size();
    open_within_locked_memory(Rings::size_within(std::clamp(share, least_per_cpu, most_per_cpu)),
                              least_per_cpu,
                              [&](size_t bytes) { rings_.emplace(event, scope, bytes, doorbell); });
}

std::vector<Change> ChangeFeed::take() {
    std::vector<Change> changes;
    for (Rings::Ring &ring : rings_->rings()) {
        for (ring.buffer.look(); !ring.buffer.empty(); ring.buffer.pop()) {
            if (auto change = decode_change(ring.buffer.front(spare_))) {
                changes.push_back(std::move(*change));
            }
        }
    }
    return changes;
}

} // namespace perfattach
