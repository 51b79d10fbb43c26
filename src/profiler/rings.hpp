// SPDX-License-Identifier: MIT
#pragma once

#include "kernel/doorbell.hpp"
#include "kernel/perf_ring.hpp"
#include "set/set.hpp"

namespace perfattach {

// A set of one event, whose records go to one ring buffer on each CPU.
class Rings {
public:
    struct Ring {
        PerfRing buffer;
        uint64_t owner;        // the id of the event that it was mapped from
        uint64_t lost = 0;     // as its records tell
        uint64_t counted = 0;  // the same, as its events tell
        bool is_stale = false; // its events have been replaced
    };

    // The doorbell rings when a ring is a quarter full.
    Rings(Event event, SetOptions options, size_t bytes, const Doorbell &doorbell);

    // The largest size that a ring can have within so many bytes.
    static size_t size_within(size_t bytes);

    Set &set() { return set_; }
    std::list<Ring> &rings() { return rings_; }
    size_t memory() const { return rings_.size() * bytes_; }

    // Follows CPU hotplug. Call it after reading the rings: it also drops those that are done with.
    void refresh();

    // All the records that were lost, and not only those that the rings have told of yet.
    uint64_t lost();

private:
    void map_rings();
    Ring *ring_of(int event);

    size_t bytes_;
    const Doorbell &doorbell_;
    Set set_;
    std::list<Ring> rings_;
    uint64_t lost_in_dropped_rings_ = 0;
};

// Calls open(bytes) with ever smaller rings, until they fit the locked-memory limit.
template <typename Open>
void open_within_locked_memory(size_t bytes, size_t least, Open open) {
    for (;; bytes /= 2) {
        try {
            open(bytes);
            return;
        } catch (const Error &error) {
            if (error.reason() != PERFATTACH_REASON_LIMIT || bytes <= Rings::size_within(least)) {
                throw;
            }
        }
    }
}

} // namespace perfattach
