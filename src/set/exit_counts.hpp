// SPDX-License-Identifier: MIT
#pragma once

#include "kernel/perf/ring_buffer.hpp"
#include "set/group.hpp"

#include <functional>

namespace perfattach {

// What one inherited copy of an event had counted when its thread exited.
struct ExitCount {
    pid_t tid;
    size_t event;
    size_t parts; // the thread's copies of the event: one for each CPU
    uint64_t raw;
    uint64_t enabled;
    uint64_t running;
};

// Receives the kernel's records of those counts.
//
// An inherited event can have a ring only if it is bound to a CPU. Each event needs its own: the
// records are written from any CPU, and only those of one event are serialized.
class ExitCounts {
public:
    // Whether the kernel writes the records, and the set is small enough to be bound to CPUs.
    static bool suit(Context &context, std::span<const Group> groups);

    // Maps the groups' current events. Where there is no locked memory, nothing is reported.
    void open(Context &context, std::span<const Group> groups);
    void clear() { rings_.clear(); }

    // drain() passes on the records that were there at the last load_heads().
    void load_heads();
    void drain(const std::function<void(const ExitCount &)> &consume);

private:
    struct Ring {
        RingBuffer buffer;
        size_t event;
        size_t parts;
        size_t value_word;
        bool may_multiplex;
    };

    void add(Context &context, const Group &group, size_t bytes);

    std::vector<Ring> rings_;
};

} // namespace perfattach
