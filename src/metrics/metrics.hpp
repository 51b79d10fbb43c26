// SPDX-License-Identifier: MIT
#pragma once

#include "metrics/builtin.hpp"
#include "metrics/formula.hpp"

#include <perfattach/metrics.h>

namespace perfattach {

// A perfattach_metrics: some formulas, and the groups of events that they need.
class Metrics {
public:
    struct Metric : MetricDefinition {
        Formula parsed;
        std::string modifiers;
        std::vector<uint32_t> inputs; // for each event of the formula, its index in event_string()
    };

    Metrics(const Kernel &kernel, std::string_view list);

    const std::vector<Metric> &list() const { return metrics_; }
    const std::string &event_string() const { return event_string_; }
    size_t event_count() const { return scales_.size(); }

    std::vector<perfattach_metric_value> compute(std::span<const perf_set_count> rows,
                                                 uint64_t elapsed_ns) const;

private:
    void add(const Kernel &kernel, std::string_view item);
    void add(const Kernel &kernel, MetricDefinition definition, std::string_view modifiers);
    std::optional<Formula> formula_called(const Kernel &kernel, std::string_view name) const;
    void make_groups(const Kernel &kernel);

    std::vector<Metric> metrics_;
    std::string event_string_;
    std::vector<double> scales_; // by event
};

// The built-in metrics, each with the reason why the calling thread cannot count it, if any.
std::vector<CatalogEntry> list_metrics(const Kernel &kernel);

} // namespace perfattach
