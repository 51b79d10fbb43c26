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
    // The same for one thread's switches up to `time`. Other records wait for take().
    std::vector<Record> take_switches(pid_t tid, uint64_t time);
    // Whether records may have been lost since the last call.
    bool take_gap() { return std::exchange(has_gap_, false); }

private:
    void read_rings();

    std::optional<Rings> rings_;
    std::vector<Record> pending_;
    std::vector<Record> records_;
    std::vector<std::byte> spare_;
    bool has_gap_ = false;
};

} // namespace perfattach
