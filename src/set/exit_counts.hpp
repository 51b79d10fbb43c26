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
    size_t parts; // the thread's copies of the event: one for each kind of core
    uint64_t raw;
    uint64_t enabled;
    uint64_t running;
};

// Receives the kernel's records of those counts.
//
// Each event needs a ring of its own: the records are written from any CPU, and only those of one
// event are serialized. An inherited event cannot be mapped, so the ring is that of the thread's
// own copy of it.
class ExitCounts {
public:
    // The size of a ring, if `threads` threads are to have them.
    static size_t ring_bytes(std::span<const Group> groups, size_t threads);

    // Has the events that `shared` has opened on the thread report to rings on those of `own`.
    // Where there is no locked memory for a ring, nothing is reported.
    void add(const Kernel &kernel, const Group &shared, const Group &own, pid_t thread,
             size_t bytes);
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

    std::vector<Ring> rings_;
};

} // namespace perfattach
