// SPDX-License-Identifier: MIT
#pragma once

#include "cli/stat/rows.hpp"

#include <memory>

namespace perfattach::cli {

// The metrics of -M, if there are any.
class StatMetrics {
public:
    explicit StatMetrics(const StatOptions &options);

    std::span<const perfattach_metric> list() const { return list_; }
    // These must be the first events that are opened.
    const char *event_string() const { return info_.events; }
    uint32_t event_count() const { return info_.event_count; }

    // Gives each place its values.
    void compute(StatReading &reading, std::span<const perf_set_event> events) const;

private:
    std::unique_ptr<perfattach_metrics, decltype(&perfattach_metrics_close)> metrics_{
        nullptr, perfattach_metrics_close};
    perfattach_metrics_info info_{.events = ""};
    std::vector<perfattach_metric> list_;
};

} // namespace perfattach::cli
