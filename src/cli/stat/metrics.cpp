// SPDX-License-Identifier: MIT
#include "cli/stat/metrics.hpp"

#include "cli/common/text.hpp"

#include <fmt/format.h>

namespace perfattach::cli {
namespace {

// The rows that a place's metrics are computed from. An unsupported event is on no CPU, so its row
// is that of the whole target.
PlaceReading metric_inputs(const PlaceReading &place, const PlaceReading &first) {
    PlaceReading inputs{place.place, place.rows};
    if (&place != &first && first.place.is_whole()) {
        std::ranges::copy_if(first.rows, std::back_inserter(inputs.rows), [](const StatRow &row) {
            return row.count.state == PERF_SET_STATE_UNSUPPORTED;
        });
        std::ranges::sort(inputs.rows, {}, [](const StatRow &row) { return row.count.event; });
    }
    return inputs;
}

void explain_metric(MetricRow &row, const PlaceReading &inputs,
                    std::span<const perf_set_event> events) {
    const int32_t event = row.result.event;
    const StatRow *input = event >= 0 ? inputs.row_of(event) : nullptr;
    if (*row.metric->unsupported != '\0') {
        row.reason = perfattach_reason_name(PERFATTACH_REASON_UNSUPPORTED);
        row.message = row.metric->unsupported;
    } else if (event >= 0 && !input) {
        row.reason = perfattach_reason_name(PERFATTACH_REASON_UNSUPPORTED);
        row.message = fmt::format("{} is not counted on this CPU", events[event].name);
    } else if (!row.has_value() && (!input || input->has_value())) {
        row.reason = "division_by_zero";
        row.message = fmt::format("{} divides by zero", row.metric->formula);
    } else if (input) {
        row.reason = perfattach_reason_name(input->reason);
        row.message = cause_of(*input);
    }
}

} // namespace

StatMetrics::StatMetrics(const StatOptions &options) {
    if (options.metrics.empty()) {
        return;
    }
    perfattach_metrics *metrics = nullptr;
    const size_t count =
        call(perfattach_metrics_open, join(options.metrics, ",").c_str(), &metrics);
    metrics_.reset(metrics);
    list_.resize(count);
    call(perfattach_metrics_get_info, metrics, &info_, sizeof info_);
    call(perfattach_metrics_get_list, metrics, list_.data(), count, sizeof(perfattach_metric));
}

void StatMetrics::compute(StatReading &reading, std::span<const perf_set_event> events) const {
    if (!metrics_) {
        return;
    }
    const auto elapsed = std::chrono::round<std::chrono::nanoseconds>(reading.length);
    std::vector<perfattach_metric_value> values(list_.size());
    for (PlaceReading &place : reading.places) {
        if (place.place.is_whole() && reading.places.size() > 1) {
            continue;
        }
        const PlaceReading inputs = metric_inputs(place, reading.places.front());
        std::vector<perf_set_count> counts;
        std::ranges::transform(inputs.rows, std::back_inserter(counts), &StatRow::count);
        call(perfattach_metrics_compute, metrics_.get(), counts.data(), counts.size(),
             sizeof(perf_set_count), elapsed.count(), values.data(), values.size(),
             sizeof(perfattach_metric_value));
        for (const perfattach_metric_value &value : values) {
            place.metrics.push_back({&list_[value.metric], value});
            explain_metric(place.metrics.back(), inputs, events);
        }
    }
}

} // namespace perfattach::cli
