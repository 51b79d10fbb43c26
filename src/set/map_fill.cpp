// SPDX-License-Identifier: MIT
#include "set/map_fill.hpp"

namespace perfattach {

MapFill::MapFill(const Context &context, const Group &group, size_t index, PerfEventArray map)
    : kernel_(context.kernel), group_(group), slot_(group.recipe().slot(index)),
      map_(std::move(map)) {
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
        std::ranges::for_each(filled_, [&](int cpu) { map_.erase(cpu); });
    }
}

std::map<int, const Fd *> MapFill::entries() const {
    std::map<int, const Fd *> entries;
    for (const Site &site : group_.sites()) {
        if (!site.counters) {
            continue;
        }
        const Fd *event = &site.counters.fd(0, slot_);
        if (site.counters.parts() > 1 || entries.contains(site.spot.cpu)) {
            throw Error(EOPNOTSUPP, PERFATTACH_REASON_NOT_HONOURED,
                        "it is the sum of several counters, and an entry holds one; name one PMU, "
                        "or use PERF_SET_PER_CPU");
        }
        if (site.spot.cpu != -1) {
            entries[site.spot.cpu] = event;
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
    CpuList stored;
    for (const auto &[cpu, event] : entries()) {
        filled_.insert(cpu);
        map_.store(cpu, *event);
        stored.insert(cpu);
    }
    std::ranges::for_each(filled_ - stored, [&](int cpu) { map_.erase(cpu); });
    filled_ = std::move(stored);
}

} // namespace perfattach
