// SPDX-License-Identifier: MIT
#pragma once

#include "meter/columns.hpp"
#include "meter/counter_table.hpp"
#include "meter/options.hpp"
#include "set/set.hpp"

#include <memory>

namespace perfattach {

// Maintains a CounterTable: assigns slots to cgroups, and charges their counts. Not thread-safe.
class MeterBackend {
public:
    virtual ~MeterBackend() = default;

    virtual const CounterTable &table() const = 0;

    virtual void start() = 0;
    virtual void stop() = 0;
    // Brings the rows up to date. Afterwards no CPU charges a slot that was already marked removed.
    virtual void flush() = 0;
    // Follows hotplug, and returns the CPUs that are or were covered.
    virtual std::vector<perf_set_cpu> follow_cpus() = 0;
    // Whether a flush has met hotplug since then.
    virtual bool has_new_gaps() { return false; }
    // As Set::shortfall().
    virtual const char *shortfall() = 0;

    // Marks the slots of removed cgroups. Returns true if cgroups without slots may have been
    // created or removed.
    virtual bool poll_cgroups() = 0;
    virtual std::optional<Slot> slot_of(uint64_t cgroup_id) const = 0;
    // Returns nullopt if the table is full or the cgroup has been removed.
    virtual std::optional<Slot> place(const Placement &placement) = 0;
    // Frees a slot that is marked removed, and whose last counts have been delivered.
    virtual void release(Slot slot) = 0;
};

std::unique_ptr<MeterBackend> open_bpf_backend(const Kernel &kernel, const Columns &columns,
                                               const MeterOptions &options);
std::unique_ptr<MeterBackend> open_event_backend(const Kernel &kernel, const Columns &columns,
                                                 const MeterOptions &options);

// Throws if the table would be too large.
meter_settings shape_of_table(const Kernel &kernel, const Columns &columns,
                              const MeterOptions &options);

// The options of a set whose events are all known to be supported.
SetOptions without_best_effort(const MeterOptions &options);

std::vector<perf_set_cpu> refreshed_cpus(Set &set);

} // namespace perfattach
