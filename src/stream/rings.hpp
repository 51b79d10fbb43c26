// SPDX-License-Identifier: MIT
#pragma once

#include "kernel/host/waker.hpp"
#include "kernel/perf/ring_buffer.hpp"
#include "set/set.hpp"
#include <unordered_map>

namespace perfattach {

// The id that an event's records carry.
uint64_t event_id(const Kernel &kernel, int event);
void redirect_records(const Kernel &kernel, int event, int ring_owner);

// A set of events, each a group of its own, whose records go to one ring buffer on each CPU.
class Rings {
public:
    struct Ring {
        RingBuffer buffer;
        uint64_t owner;        // the id of the event that it was mapped from
        uint64_t lost = 0;     // lost records, from PERF_RECORD_LOST
        uint64_t counted = 0;  // lost records, from PERF_FORMAT_LOST
        bool is_stale = false; // its events have been replaced
        // For the ring's reader.
        uint64_t last_time = 0;
        bool was_full = false;
    };

    // The waker wakes when a ring is a quarter full.
    Rings(const Kernel &kernel, const std::vector<Event> &events, SetOptions options, size_t bytes,
          const Waker &waker);

    // The largest valid ring size up to `bytes`, and at least one page.
    static size_t size_within(size_t bytes);

    Set &set() { return set_; }
    std::list<Ring> &rings() { return rings_; }
    // The index of the event that has this sample id.
    size_t event_with_id(uint64_t id) const;
    size_t memory() const { return rings_.size() * bytes_; }

    // Follows CPU hotplug. Call after reading the rings: it also drops stale rings that are empty.
    void refresh();

    // The number of lost records, including those that the rings have not reported yet.
    uint64_t lost();

private:
    // The set's own file descriptors, by CPU.
    std::map<int, std::vector<perf_set_fd>> events_by_cpu();
    void map_rings();
    Ring *ring_of(int event);

    const Kernel &kernel_;
    size_t bytes_;
    const Waker &waker_;
    size_t event_count_;
    Set set_;
    std::unordered_map<uint64_t, size_t> later_events_; // id to index, except for event 0
    std::list<Ring> rings_;
    uint64_t lost_in_dropped_rings_ = 0;
};

// Opens a dummy event that writes records about the tasks in `scope`, on every CPU. Its rings take
// at most about `memory` bytes.
void open_for_task_records(std::optional<Rings> &rings, const Kernel &kernel,
                           const perf_event_attr &attr, SetOptions scope, size_t memory,
                           const Waker &waker);
size_t descriptors_for_task_records(const Kernel &kernel, SetOptions scope);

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
