// SPDX-License-Identifier: MIT
#pragma once

#include "kernel/cgroup/cgroup.hpp"

#include "meter.h"

#include <array>
#include <atomic>

namespace perfattach {

using Slot = uint32_t;
using Words = std::array<__u64, METER_MAX_WORDS>;

// A cgroup that is to get a slot.
struct Placement {
    const Cgroup &cgroup;
    Slot parent;
    uint16_t depth;
    bool is_late;
};

// A view of the memory that bpf/meter.h describes. It may be written concurrently.
struct CounterTable {
    meter_settings shape{};
    meter_state *state = nullptr;
    meter_cpu *cpus = nullptr;
    meter_slot *slots = nullptr;
    __u64 *rows = nullptr;

    static size_t words_in_rows(const meter_settings &shape) {
        return size_t{shape.cpus} * shape.slots * shape.words;
    }

    // Copies a consistent row, using the CPU's sequence lock.
    void copy_row(int cpu, Slot slot, Words &copy) const {
        const std::atomic_ref sequence(cpus[cpu].sequence);
        const std::span<__u64> words = row(cpu, slot);
        for (;;) {
            const __u64 before = sequence.load(std::memory_order_acquire);
            for (size_t word = 0; word < words.size(); word++) {
                copy[word] = std::atomic_ref(words[word]).load(std::memory_order_acquire);
            }
            if (before % 2 == 0 && sequence.load(std::memory_order_relaxed) == before) [[likely]] {
                return;
            }
        }
    }
    // Grows whenever any row of the CPU changes.
    uint64_t sequence_of(int cpu) const { return std::atomic_ref(cpus[cpu].sequence); }
    // Only for a table that BPF does not write.
    void store_row(int cpu, Slot slot, const Words &words) const;

    uint64_t changes() const { return std::atomic_ref(state->changes); }
    uint64_t state_of(Slot slot) const { return std::atomic_ref(slots[slot].state); }
    void assign_slot(Slot slot, const Placement &placement) const;
    void mark_removed(Slot slot) const;
    // Only once no CPU charges the slot, and nobody reads it.
    void free_slot(Slot slot) const;

private:
    std::span<__u64> row(int cpu, Slot slot) const {
        return {rows + (static_cast<size_t>(cpu) * shape.slots + slot) * shape.words, shape.words};
    }
    void publish(Slot slot, meter_slot_state next_state) const;
};

} // namespace perfattach
