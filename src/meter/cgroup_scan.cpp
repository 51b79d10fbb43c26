// SPDX-License-Identifier: MIT
#include "meter/cgroup_scan.hpp"

#include "base/text.hpp"

#include <deque>

namespace perfattach {
namespace {

struct Visit {
    Cgroup cgroup;
    std::optional<Slot> slot;
    uint16_t depth;
};

Slot nearest_placed_ancestor(const MeterBackend &backend, const Cgroup &cgroup) {
    for (auto above = cgroup.parent(); above; above = above->parent()) {
        if (const auto slot = backend.slot_of(above->id)) {
            return *slot;
        }
    }
    return METER_TOTALS;
}

} // namespace

void place_named(MeterBackend &backend, std::span<const Cgroup> cgroups) {
    for (const Cgroup &cgroup : cgroups) {
        const Slot parent = nearest_placed_ancestor(backend, cgroup);
        const uint16_t depth = parent == METER_TOTALS ? 0 : backend.table().slots[parent].depth + 1;
        if (depth > METER_MAX_DEPTH) {
            throw Error(E2BIG, PERFATTACH_REASON_LIMIT,
                        "cgroup {} is within more than {} others of the list", quote(cgroup.path),
                        int{METER_MAX_DEPTH});
        }
        if (!backend.place({cgroup, parent, depth, false})) {
            throw Error(ENOENT, PERFATTACH_REASON_NO_TARGET, "cgroup {} has just been removed",
                        quote(cgroup.path));
        }
    }
}

// A cgroup gets its slot before its children are listed, so that BPF assigns a slot to any child
// that the listing misses. The walk is breadth-first, so that scarce slots go to the ancestors,
// whose counts include their descendants'.
size_t place_descendants(MeterBackend &backend, const Cgroup &root, bool is_late) {
    size_t unplaced = 0;
    std::deque<Visit> visits; // libc++ leaks if the constructor that takes a list throws
    visits.push_back({root, backend.slot_of(root.id), 0});
    for (; !visits.empty(); visits.pop_front()) {
        const Visit &parent = visits.front();
        const uint16_t depth = std::min(parent.depth + 1, METER_MAX_DEPTH + 1);
        for (Cgroup &cgroup : parent.cgroup.children()) {
            std::optional<Slot> slot = backend.slot_of(cgroup.id);
            if (!slot && !cgroup.exists()) {
                continue;
            }
            if (!slot && parent.slot && depth <= METER_MAX_DEPTH) {
                slot = backend.place({cgroup, *parent.slot, depth, is_late});
            }
            unplaced += slot ? 0 : 1;
            visits.push_back({std::move(cgroup), slot, depth});
        }
    }
    return unplaced;
}

} // namespace perfattach
