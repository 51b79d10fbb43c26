// SPDX-License-Identifier: MIT
#pragma once

#include "kernel/host/revocable_fd.hpp"
#include "set/group.hpp"
#include <memory>

namespace perfattach {

// Keeps one event's counters in a caller's map, by CPU, for the lifetime of this object. An entry
// that a later fill has overwritten belongs to that fill, and is left alone.
class MapFill {
public:
    // Throws if the counters cannot go into the map. Stores nothing until update().
    MapFill(const Context &context, const Group &group, size_t index, PerfEventArray map);
    MapFill(const MapFill &) = delete;
    ~MapFill();

    PerfEventArray::Id map_id() const { return map_.id(); }
    size_t size() const { return filled_.size(); }

    // Updates the map to hold the group's current events.
    void update();

private:
    // By CPU, the event to store.
    std::map<int, const Fd *> entries() const;

    void release_entries(const CpuList &cpus) noexcept;

    const Kernel &kernel_;
    const Group &group_;
    size_t slot_;
    PerfEventArray map_;
    uint64_t number_; // higher for later fills
    CpuList filled_;
    // If set, closing it makes the kernel drop the entries, except those that any process replaced.
    std::unique_ptr<RevocableFd> stored_through_;
    ProcessMark owner_;
};

} // namespace perfattach
