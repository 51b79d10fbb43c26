// SPDX-License-Identifier: MIT
#include "meter/counter_table.hpp"

#include <algorithm>

namespace perfattach {

void CounterTable::store_row(int cpu, Slot slot, const Words &words) const {
    const std::atomic_ref sequence(cpus[cpu].sequence);
    const std::span<__u64> to = row(cpu, slot);
    sequence++;
    for (size_t word = 0; word < to.size(); word++) {
        std::atomic_ref(to[word]).store(words[word], std::memory_order_release);
    }
    sequence++;
}

void CounterTable::assign_slot(Slot slot, const Placement &placement) const {
    meter_slot &entry = slots[slot];
    entry.id = placement.cgroup.id;
    entry.parent = placement.parent;
    entry.depth = placement.depth;
    entry.is_late = placement.is_late;
    entry.name[placement.cgroup.name().copy(entry.name, sizeof entry.name - 1)] = '\0';
    publish(slot, METER_LIVE);
}

void CounterTable::mark_removed(Slot slot) const {
    publish(slot, METER_REMOVED);
}

void CounterTable::free_slot(Slot slot) const {
    for (uint32_t cpu = 0; cpu < shape.cpus; cpu++) {
        std::ranges::fill(row(static_cast<int>(cpu), slot), 0);
    }
    publish(slot, METER_FREE);
}

void CounterTable::publish(Slot slot, meter_slot_state next_state) const {
    std::atomic_ref(slots[slot].state).store(next_state);
    std::atomic_ref(state->changes)++;
}

} // namespace perfattach
