// SPDX-License-Identifier: MIT
#pragma once

#include "meter/counter_table.hpp"
#include "meter/sums.hpp"

namespace perfattach {

struct Query {
    Since since;
    bool per_cpu;
};

// Turns CounterTable rows into counts. Tracks where each interval began, and whether it is partial.
class Intervals {
public:
    Intervals(const Columns &columns, const CounterTable &table);

    // Takes the CPUs from Set::describe_cpus(). Their gaps matter only while the meter runs.
    void note_cpus(std::span<const perf_set_cpu> cpus, bool are_named, bool is_running);
    // Marks every CPU as partial until the next note_cpus().
    void mark_all_cpus_partial();
    size_t cpu_count() const { return cpus_.size(); }

    // Increases with each gap. An interval is partial if it began before a gap's epoch.
    uint64_t epoch() const { return epoch_; }
    // Begins a slot's intervals for a new cgroup.
    void open(Slot slot, uint64_t epoch, bool is_late);

    size_t rows_per_slot(Query query) const { return columns_.all().size() * sums_per_slot(query); }
    size_t sums_per_slot(Query query) const { return query.per_cpu ? cpus_.size() : 1; }
    // Allocates all that add_up() needs for these slots.
    void reserve(std::span<const Slot> slots, Query query, Sums &sums);
    // Replaces the sums with those of the slots. A delta query also starts their next intervals.
    void add_up(std::span<const Slot> slots, Query query, Sums &sums);
    // Does not allocate.
    void write_totals(Query query, OutArray<perf_set_count> &out);

private:
    static constexpr uint64_t ongoing = UINT64_MAX;

    struct Cpu {
        int number;
        uint32_t gaps;
        uint64_t gap_epoch;
    };
    struct Beginning {
        uint64_t epoch = 0;
        bool is_late = false;
    };

    // What `counts_` was made from.
    struct Written {
        bool per_cpu;
        uint64_t sequences; // the sum over CPUs

        bool operator==(const Written &) const = default;
    };

    void reserve_deltas(Slot highest);
    std::span<__u64> baseline(Slot slot, int cpu);

    const Columns &columns_;
    const CounterTable &table_;
    std::vector<Cpu> cpus_;
    uint64_t epoch_ = 0;
    std::vector<std::array<Beginning, 2>> beginnings_; // by slot, then by Since
    std::vector<__u64> baselines_;                     // by slot, then by CPU
    Sums totals_;
    std::vector<perf_set_count> counts_; // of the totals
    std::optional<Written> written_;
};

} // namespace perfattach
