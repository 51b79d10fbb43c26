// SPDX-License-Identifier: MIT
#include "meter/cgroup_slots.hpp"

#include "base/text.hpp"
#include "process/container_id.hpp"

namespace perfattach {

CgroupSlots::CgroupSlots(const CounterTable &table, Intervals &intervals,
                         std::span<const Cgroup> named)
    : table_(table), intervals_(intervals), entries_(table.shape.slots) {
    for (const Cgroup &cgroup : named) {
        named_.emplace(cgroup.id, cgroup);
    }
    for (std::vector<Slot> *list : {&present_, &reported_, &leaving_, &delivered_}) {
        list->reserve(entries_.size());
    }
}

void CgroupSlots::read_slot_changes() {
    if (const uint64_t changes = table_.changes(); changes != changes_seen_) {
        for (Slot slot = METER_FIRST_CGROUP; slot < entries_.size(); slot++) {
            const uint64_t state = table_.state_of(slot);
            if (state != METER_FREE && entries_[slot].stage == Stage::free) {
                add_cgroup(slot);
            }
            if (state == METER_REMOVED && entries_[slot].stage == Stage::live) {
                entries_[slot].stage = Stage::leaving;
                leaving_.push_back(slot);
            }
        }
        changes_seen_ = changes;
    }
    epoch_seen_ = intervals_.epoch();
}

void CgroupSlots::confirm_removals() {
    for (const Slot slot : leaving_) {
        entries_[slot].stage = Stage::removed;
    }
    leaving_.clear();
}

// The cgroup was created at some time since the last poll, so any gap since then may affect it.
void CgroupSlots::add_cgroup(Slot slot) {
    const meter_slot &entry = table_.slots[slot];
    entries_[slot] = {Stage::live, std::make_shared<CgroupName>(name_of(entry))};
    intervals_.open(slot, epoch_seen_, entry.is_late);
    present_.push_back(slot);
}

// A parent is removed after its children, so it keeps its slot until they have been added here.
CgroupName CgroupSlots::name_of(const meter_slot &slot) const {
    std::string below;
    for (const meter_slot *at = &slot;; at = &table_.slots[at->parent]) {
        if (named_.contains(at->id) || at->parent == METER_TOTALS) {
            const Cgroup &top = named_.at(at->id);
            const std::string path = top.path == "/" && !below.empty() ? below : top.path + below;
            return {slot.id, printable(path), container_id_in(top.above_mount + path)};
        }
        below.insert(0, fmt::format("/{}", static_cast<const char *>(at->name)));
    }
}

void CgroupSlots::note_overflow(size_t cgroups, bool has_run) {
    overflowed_ = cgroups;
    shows_overflow_ |= cgroups > 0 || has_run;
}

void CgroupSlots::read(Query query, uint32_t overflow_flags, Snapshot &snapshot) {
    const size_t cgroups = present_.size() + (shows_overflow_ ? 1 : 0);
    const size_t rows = intervals_.rows_per_slot(query);
    if (cgroups * rows > INT32_MAX) {
        throw Error(E2BIG, PERFATTACH_REASON_LIMIT, "a snapshot cannot hold {} counts",
                    cgroups * rows);
    }
    reported_.assign(present_.begin(), present_.end());
    reported_.resize(cgroups, METER_OVERFLOW);
    intervals_.reserve(reported_, query, snapshot.sums);
    snapshot.cgroups.resize(cgroups);
    snapshot.info = {.cgroups = static_cast<uint32_t>(cgroups),
                     .rows = static_cast<uint32_t>(rows),
                     .overflowed = static_cast<uint32_t>(overflowed_)};

    intervals_.add_up(reported_, query, snapshot.sums);
    const auto flag = [&, sums = intervals_.sums_per_slot(query)](size_t member, uint32_t flags) {
        for (size_t sum = member * sums; sum < (member + 1) * sums; sum++) {
            snapshot.sums.flag(sum, flags);
        }
    };
    auto kept = present_.begin();
    for (size_t index = 0; index < present_.size(); index++) {
        const Slot slot = present_[index];
        Entry &entry = entries_[slot];
        const bool is_removed = entry.stage == Stage::removed;
        snapshot.cgroups[index].name = entry.name;
        snapshot.cgroups[index].flags = is_removed ? PERFATTACH_CGROUP_REMOVED : 0;
        if (is_removed) {
            flag(index, PERF_SET_COUNT_ENDED);
            entry.stage = Stage::delivered;
            delivered_.push_back(slot);
        } else {
            *kept++ = slot;
        }
    }
    present_.erase(kept, present_.end());
    if (shows_overflow_) {
        snapshot.cgroups.back() = {overflow_name_, PERFATTACH_CGROUP_OVERFLOW};
        flag(cgroups - 1, overflow_flags);
    }
}

std::optional<Slot> CgroupSlots::take_delivered() {
    if (delivered_.empty()) {
        return std::nullopt;
    }
    const Slot slot = delivered_.back();
    delivered_.pop_back();
    entries_[slot] = {};
    return slot;
}

} // namespace perfattach
