// SPDX-License-Identifier: MIT
#include "cli/stat/cgroup_meter.hpp"

#include "cli/common/text.hpp"

#include <algorithm>
#include <map>

namespace perfattach::cli {

uint64_t CgroupReading::busy_ns() const {
    std::map<uint32_t, uint64_t> by_event;
    uint64_t longest = 0;
    for (const PlaceReading &place : reading.places) {
        for (const StatRow &row : place.rows) {
            longest = std::max(longest, by_event[row.count.event] += row.count.enabled_ns);
        }
    }
    return longest;
}

CgroupMeter::CgroupMeter(const std::string &events, const StatOptions &options)
    : cpu_places_(options.rows_per),
      read_flags_(PERFATTACH_READ_DELTA |
                  (options.reads_each_cpu() ? PERFATTACH_READ_PER_CPU : 0)) {
    const std::string root = options.each_cgroup.value_or("/");
    const perfattach_meter_opts opts{
        .size = sizeof opts,
        .flags = PERFATTACH_METER_BEST_EFFORT,
        .root = root.c_str(),
        .cpus = or_null(options.target.cpus),
        .max_cgroups = options.max_cgroups,
    };
    perfattach_meter *meter = nullptr;
    call(perfattach_meter_open, events.c_str(), &opts, &meter);
    meter_.reset(meter);
    perfattach_snapshot *snapshot = nullptr;
    call(perfattach_snapshot_open, &snapshot);
    snapshot_.reset(snapshot);
    events_.resize(info().events);
    call(perfattach_meter_get_events, meter, events_.data(), events_.size(),
         sizeof(perf_set_event));
}

perfattach_meter_info CgroupMeter::info() const {
    perfattach_meter_info result{};
    call(perfattach_meter_get_info, meter_.get(), &result, sizeof result);
    return result;
}

std::vector<CgroupReading> CgroupMeter::take() {
    perfattach_snapshot *snapshot = snapshot_.get();
    call(perfattach_meter_read_cgroups, meter_.get(), read_flags_, snapshot);
    perfattach_snapshot_info size{};
    call(perfattach_snapshot_get_info, snapshot, &size, sizeof size);
    overflowed_ = size.overflowed;
    if (size.cgroups == 0) {
        return {};
    }
    std::vector<perfattach_cgroup> cgroups(size.cgroups);
    std::vector<perf_set_count> counts(cgroups.size() * size.rows);
    call(perfattach_snapshot_get_cgroups, snapshot, cgroups.data(), cgroups.size(),
         sizeof(perfattach_cgroup));
    call(perfattach_snapshot_get_counts, snapshot, counts.data(), counts.size(),
         sizeof(perf_set_count));

    Explanations explanations([&](uint32_t event) {
        perfattach_error explanation{};
        call(perfattach_meter_explain, meter_.get(), event, &explanation);
        return explanation;
    });
    std::vector<CgroupReading> readings;
    for (const perfattach_cgroup &cgroup : cgroups) {
        const auto own = std::span(counts).subspan(readings.size() * size.rows, size.rows);
        readings.push_back({cgroup.path,
                            cgroup.container_id,
                            cgroup.flags,
                            {cpu_places_.sum(own, events_, explanations)}});
    }
    std::ranges::stable_sort(readings, {}, [](const CgroupReading &reading) {
        return std::pair(reading.path.empty(), std::string_view(reading.path));
    });
    return readings;
}

} // namespace perfattach::cli
