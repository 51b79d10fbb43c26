// SPDX-License-Identifier: MIT
#pragma once

#include "kernel/host/revocable_fd.hpp"
#include "set/group.hpp"
#include <memory>

namespace perfattach {

// A caller's map that holds one event's counters, by CPU, for as long as this lives. An entry
// that a later fill has taken over is that one's, and is left alone.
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

private:
    // By CPU, the event to store.
    std::map<int, const Fd *> entries() const;

    void give_up(const CpuList &cpus) noexcept;

    const Kernel &kernel_;
    const Group &group_;
    size_t slot_;
    PerfEventArray map_;
    uint64_t number_; // later fills have higher ones
    CpuList filled_;
    // If set, the kernel drops the entries with it, but for those that any process has replaced.
    std::unique_ptr<RevocableFd> stored_through_;
    ProcessMark owner_;
};

} // namespace perfattach
