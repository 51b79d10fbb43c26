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
    // Reads records of the processes that a set with these options counts, on every CPU.
    ChangeFeed(const Kernel &kernel, SetOptions scope, size_t memory, const Waker &waker);

    Rings &rings() { return *rings_; }

    // Returns the changes since the last call, unsorted.
    std::vector<Change> take();
    // The number of fork records read so far.
    uint64_t forks() const { return forks_; }

private:
    std::optional<Rings> rings_;
    std::vector<std::byte> spare_;
    uint64_t forks_ = 0;
};

} // namespace perfattach
