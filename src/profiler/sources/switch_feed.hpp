// SPDX-License-Identifier: MIT
#pragma once

#include "stream/rings.hpp"

namespace perfattach {

// Perf's records of threads that start, exit, get a CPU and leave it. Any user has them for its own
// threads, but with no stacks.
class SwitchFeed {
public:
    struct Record {
        enum class Kind : uint8_t { born, arrived, preempted, blocked, exited };

        uint64_t time;
        pid_t pid;
        pid_t tid;
        Kind kind;
    };

    SwitchFeed(const Kernel &kernel, SetOptions scope, size_t memory, const Waker &waker);

    Rings &rings() { return *rings_; }
    size_t memory() const { return rings_->memory(); }
    // Returns the records since the last call, in time order. They last until the next call.
    std::span<const Record> take();
    // Whether the last take() may have missed some.
    bool has_gap() const { return has_gap_; }

private:
    std::optional<Rings> rings_;
    std::vector<Record> records_;
    std::vector<std::byte> spare_;
    bool has_gap_ = false;
};

} // namespace perfattach
