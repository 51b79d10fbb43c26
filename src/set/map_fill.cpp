// SPDX-License-Identifier: MIT
#include "set/map_fill.hpp"
#include <mutex>

namespace perfattach {

namespace {

// Which fill of this process holds each entry. The kernel does not let an entry be looked up.
struct MapEntries {
    ProcessMark owner;
    std::mutex mutex;
    std::map<std::pair<PerfEventArray::Id, int>, uint64_t> holders;
    std::atomic<uint64_t> fills = 0;
};

// A forked child gets a new table, as it may have copied the mutex while it was locked.
MapEntries &map_entries() {
    static constinit std::atomic<MapEntries *> shared = nullptr;
    for (MapEntries *known = shared;;) {
        if (known && known->owner.matches()) {
            return *known;
        }
        if (auto fresh = std::make_unique<MapEntries>();
            shared.compare_exchange_strong(known, fresh.get())) {
            return *fresh.release();
        }
    }
}

} // namespace

MapFill::MapFill(const Context &context, const Group &group, size_t index, PerfEventArray map)
    : kernel_(context.kernel), group_(group), slot_(group.spec().slot(index)), map_(std::move(map)),
      number_(++map_entries().fills) {
    if (context.options.inherits()) {
        throw Error(EOPNOTSUPP, PERFATTACH_REASON_NOT_HONOURED,
                    "BPF cannot read the events of a process or of children; use the system, "
                    "cgroup or thread scope");
    }
    const auto wanted = entries();
    if (!wanted.empty() && static_cast<uint32_t>(wanted.rbegin()->first) >= map_.entries()) {
        const int last = wanted.rbegin()->first;
        throw Error(E2BIG, PERFATTACH_REASON_BAD_MAP,
                    "the map has {} entries, but CPU {} needs one; make it as large as the number "
                    "of possible CPUs",
                    map_.entries(), last)
            .on_cpu(last);
    }
}

MapFill::~MapFill() {
    if (owner_.matches()) {
        release_entries(filled_);
    }
}

void MapFill::release_entries(const CpuList &cpus) noexcept {
    MapEntries &all = map_entries();
    const std::lock_guard lock(all.mutex);
    for (const int cpu : cpus) {
        const auto entry = all.holders.find({map_.id(), cpu});
        if (entry != all.holders.end() && entry->second == number_) {
            all.holders.erase(entry);
            if (!stored_through_) {
                map_.erase(cpu);
            }
        }
    }
}

std::map<int, const Fd *> MapFill::entries() const {
    std::map<int, const Fd *> entries;
    for (const Instance &instance : group_.instances()) {
        if (!instance.counters) {
            continue;
        }
        const Fd *event = &instance.counters.fd(0, slot_);
        if (instance.counters.parts() > 1 ||
            !group_.spec().event(group_.spec().members()[slot_]).more_sites().empty() ||
            entries.contains(instance.binding.cpu)) {
            throw Error(EOPNOTSUPP, PERFATTACH_REASON_NOT_HONOURED,
                        "it is the sum of several counters, and an entry holds one; name one PMU, "
                        "or use PERF_SET_PER_CPU");
        }
        if (instance.binding.cpu != -1) {
            entries[instance.binding.cpu] = event;
            continue;
        }
        // A thread's event can be read on whichever CPU the thread is running.
        for (const int cpu : possible_cpus(kernel_)) {
            entries[cpu] = event;
        }
    }
    return entries;
}

void MapFill::update() {
    const Fd file = map_.open_again();
    auto holder = file ? std::make_unique<RevocableFd>(Fd::duplicate(file.get())) : nullptr;
    CpuList stored;
    MapEntries &all = map_entries();
    for (const auto &[cpu, event] : entries()) {
        filled_.insert(cpu);
        stored.insert(cpu);
        const std::lock_guard lock(all.mutex);
        if (uint64_t &number = all.holders[{map_.id(), cpu}]; number <= number_) {
            number = number_;
            map_.store(cpu, *event, file);
        }
    }
    release_entries(filled_ - stored);
    filled_ = std::move(stored);
    stored_through_ = std::move(holder);
}

} // namespace perfattach
