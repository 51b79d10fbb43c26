// SPDX-License-Identifier: MIT
#pragma once

#include "cli/stat/cgroup_meter.hpp"

namespace perfattach::cli {

// stat's results in the columns of perf stat -x.
class StatCsv {
public:
    // The first `metric_events` events are those of the metrics.
    StatCsv(const StatOptions &options, std::span<const perf_set_event> events,
            size_t metric_events);

    std::string lines(const StatReading &reading, const CgroupReading *cgroup = nullptr);

private:
    using Fields = std::vector<std::string>;

    Fields leading_fields(const StatReading &reading, const Place &place, uint32_t cpus) const;
    void add_count(Fields &fields, const StatRow &row,
                   const std::optional<std::string> &cgroup) const;
    void add_metric(Fields &fields, const MetricRow &row,
                    const std::optional<std::string> &cgroup) const;
    std::string name_of(const StatRow &row) const;
    std::string as_field(std::string_view foreign) const;
    std::string line_of(const Fields &fields) const;

    const StatOptions &options_;
    std::string separator_;
    std::vector<std::string> names_;
    bool needs_heading_;
};

} // namespace perfattach::cli
