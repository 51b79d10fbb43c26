// SPDX-License-Identifier: MIT
#pragma once

#include "set/group.hpp"

namespace perfattach {

// A caller's map that holds one event's counters, by CPU, for as long as this lives.
class MapFill {
public:
    // Throws if the counters cannot go into the map. It stores nothing yet.
    MapFill(const Context &context, const Group &group, size_t index, PerfEventArray map);
    MapFill(const MapFill &) = delete;
    ~MapFill();

    PerfEventArray::Id map_id() const { return map_.id(); }
    size_t size() const { return filled_.size(); }

    // Makes the map agree with the group's present events.
    void update();
    // Leaves the entries that another fill of the same map has overwritten to that one.
    void yield_to(const MapFill &other) { filled_ = filled_ - other.filled_; }

private:
    // By CPU, the event to store.
    std::map<int, const Fd *> entries() const;

    const Kernel &kernel_;
    const Group &group_;
    size_t slot_;
    PerfEventArray map_;
    CpuList filled_;
    ProcessMark owner_;
};

} // namespace perfattach
