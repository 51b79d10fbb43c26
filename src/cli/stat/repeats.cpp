// SPDX-License-Identifier: MIT
#include "cli/stat/repeats.hpp"

namespace perfattach::cli {

void Repeats::EventRuns::add(const StatRow &row, bool is_on_cpus) {
    // A CPU on which the target did not run had none of its events. With that 0, the CPUs' means
    // add up to the target's.
    if (row.has_value() || (is_on_cpus && row.reason == PERFATTACH_REASON_IDLE)) {
        value.add(row.has_value() ? row.value() : 0);
        raw.add(static_cast<double>(row.count.raw));
        enabled_ns.add(static_cast<double>(row.count.enabled_ns));
        running_ns.add(static_cast<double>(row.count.running_ns));
    }
    if (!merged.has_value()) {
        merged = row;
    } else if (row.has_value()) {
        merged.count.state = std::max(merged.count.state, row.count.state);
        merged.count.flags |= row.count.flags;
        if (row.reason != PERFATTACH_REASON_NONE) {
            merged.reason = row.reason;
            merged.message = row.message;
        }
    }
}

StatRow Repeats::EventRuns::mean() const {
    StatRow row = merged;
    row.repeated = row.has_value() ? value : RunningMean();
    if (row.has_value()) {
        const auto rounded = [](const RunningMean &figure) {
            // The largest double that a uint64_t holds.
            return static_cast<uint64_t>(std::min(std::round(figure.mean()), 0x1p64 - 0x1p11));
        };
        row.count.value = rounded(value);
        row.count.raw = rounded(raw);
        row.count.enabled_ns = rounded(enabled_ns);
        row.count.running_ns = rounded(running_ns);
    }
    return row;
}

void Repeats::MetricRuns::add(const MetricRow &row) {
    if (row.has_value()) {
        value.add(row.result.value);
    }
    if (!merged.has_value()) {
        merged = row;
    } else if (row.has_value()) {
        merged.result.state = std::max(merged.result.state, row.result.state);
        merged.result.flags |= row.result.flags;
        if (!row.reason.empty()) {
            merged.reason = row.reason;
            merged.message = row.message;
        }
    }
}

MetricRow Repeats::MetricRuns::mean() const {
    MetricRow row = merged;
    row.repeated = value;
    row.result.value = value.mean();
    return row;
}

void Repeats::add(const StatReading &reading, std::span<const perf_set_event> events) {
    if (runs() == 0) {
        events_.assign(events.begin(), events.end());
        for (perf_set_event &event : events_) {
            for (const char **text : {&event.name, &event.unit, &event.file}) {
                *text = strings_.emplace_back(*text ? *text : "").c_str();
            }
        }
    } else if (events.size() != events_.size()) {
        throw Failure("the list stands for other events than in the first run");
    }
    length_.add(reading.length.count());
    for (const PlaceReading &place : reading.places) {
        PlaceRuns &runs = places_[place.place.key()];
        runs.place = place.place;
        for (StatRow row : place.rows) {
            row.event = &events_[row.count.event];
            runs.events[row.count.event].add(row, !place.place.is_whole());
        }
        for (const MetricRow &row : place.metrics) {
            runs.metrics[row.result.metric].add(row);
        }
    }
}

StatReading Repeats::mean() const {
    const std::chrono::duration<double> length(length_.mean());
    StatReading reading{{}, length, length};
    for (const auto &[key, runs] : places_) {
        PlaceReading &place = reading.places.emplace_back(PlaceReading{runs.place});
        for (const auto &[index, event] : runs.events) {
            place.rows.push_back(event.mean());
        }
        for (const auto &[index, metric] : runs.metrics) {
            place.metrics.push_back(metric.mean());
        }
    }
    return reading;
}

} // namespace perfattach::cli
