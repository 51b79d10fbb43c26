// SPDX-License-Identifier: MIT
#pragma once

#include "meter/intervals.hpp"
#include "meter/snapshot.hpp"

#include <unordered_map>

namespace perfattach {

// Which cgroup has which slot, as readers see it. It lags the table, where BPF assigns slots.
class CgroupSlots {
public:
    CgroupSlots(const CounterTable &table, Intervals &intervals, std::span<const Cgroup> named);

    // The two steps of catching up with the table. The rows are flushed in between, so that a
    // cgroup that is reported as removed has its final counts.
    void read_slot_changes();
    void confirm_removals();

    // Records how many cgroups have no slot, and whether any cgroup without a slot has run.
    void note_overflow(size_t cgroups, bool has_run);
    size_t overflowed() const { return overflowed_; }

    // Fills the snapshot, or leaves it unchanged on failure. A removed cgroup is reported once.
    void read(Query query, uint32_t overflow_flags, Snapshot &snapshot);

    // Returns a slot whose last counts have been delivered. The caller must release it.
    std::optional<Slot> take_delivered();

private:
    enum class Stage { free, live, leaving, removed, delivered };
    struct Entry {
        Stage stage = Stage::free;
        std::shared_ptr<const CgroupName> name;
    };

    void add_cgroup(Slot slot);
    CgroupName name_of(const meter_slot &slot) const;

    const CounterTable &table_;
    Intervals &intervals_;
    std::unordered_map<uint64_t, Cgroup> named_;
    std::vector<Entry> entries_; // by slot
    std::vector<Slot> present_;  // the slots that a read reports
    std::vector<Slot> reported_; // those, and any overflow slot
    std::vector<Slot> leaving_;
    std::vector<Slot> delivered_;
    std::shared_ptr<const CgroupName> overflow_name_ = std::make_shared<CgroupName>();
    size_t overflowed_ = 0;
    bool shows_overflow_ = false;
    uint64_t changes_seen_ = 0;
    uint64_t epoch_seen_ = 0;
};

} // namespace perfattach
