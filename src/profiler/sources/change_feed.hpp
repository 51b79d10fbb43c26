// SPDX-License-Identifier: MIT
#pragma once

#include "process/change.hpp"
#include "profiler/options.hpp"
#include "stream/rings.hpp"

namespace perfattach {

// Perf's records of forks, execs, mappings and exits. They have rings of their own, where a flood
// of samples cannot crowd them out.
class ChangeFeed {
public:
    // It hears of the processes that a set with these options counts, on whatever CPU they run.
    ChangeFeed(const Kernel &kernel, SetOptions scope, size_t memory, const Waker &waker);

    Rings &rings() { return *rings_; }

    // Those since the last call, in no order.
    std::vector<Change> take();
    // The tasks that it has heard were made.
    uint64_t forks() const { return forks_; }

private:
    std::optional<Rings> rings_;
    std::vector<std::byte> spare_;
    uint64_t forks_ = 0;
};

} // namespace perfattach
