// SPDX-License-Identifier: MIT
#pragma once

#include "cli/stat/places.hpp"

#include <memory>

namespace perfattach::cli {

struct CgroupReading {
    std::string path;
    std::string container_id;
    uint32_t flags; // perfattach_cgroup_flag bits.
    StatReading reading;

    // How long the cgroup's tasks ran.
    uint64_t busy_ns() const;
};

// Owns a perfattach_meter on all cgroups below a root. Errors are thrown as LibraryFailure.
class CgroupMeter {
public:
    CgroupMeter(const std::string &events, const StatOptions &options);

    void start() { call(perfattach_meter_start, meter_.get()); }
    void stop() { call(perfattach_meter_stop, meter_.get()); }

    const std::vector<perf_set_event> &events() const { return events_; }
    perfattach_meter_info info() const;

    // What each cgroup has counted since the last call, in the order of their paths. The caller
    // fills in the times.
    std::vector<CgroupReading> take();
    // How many cgroups did not fit in the table at the last take().
    uint32_t overflowed() const { return overflowed_; }

private:
    std::unique_ptr<perfattach_meter, decltype(&perfattach_meter_close)> meter_{
        nullptr, perfattach_meter_close};
    std::unique_ptr<perfattach_snapshot, decltype(&perfattach_snapshot_close)> snapshot_{
        nullptr, perfattach_snapshot_close};
    std::vector<perf_set_event> events_;
    CpuPlaces cpu_places_;
    uint32_t read_flags_;
    uint32_t overflowed_ = 0;
};

} // namespace perfattach::cli
