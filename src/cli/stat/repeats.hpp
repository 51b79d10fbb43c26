// SPDX-License-Identifier: MIT
#pragma once

#include "cli/stat/rows.hpp"

#include <deque>

namespace perfattach::cli {

// The mean of the readings of several runs. It outlasts their sets.
class Repeats {
public:
    void add(const StatReading &reading, std::span<const perf_set_event> events);

    uint32_t runs() const { return length_.runs(); }
    std::span<const perf_set_event> events() const { return events_; }
    StatReading mean() const;

private:
    struct EventRuns {
        void add(const StatRow &row, bool is_on_cpus);
        StatRow mean() const;

        // The states and flags of the runs that had a value; until then, the last run's row.
        StatRow merged{};
        RunningMean value;
        RunningMean raw;
        RunningMean enabled_ns;
        RunningMean running_ns;
    };
    struct MetricRuns {
        void add(const MetricRow &row);
        MetricRow mean() const;

        MetricRow merged{};
        RunningMean value;
    };
    struct PlaceRuns {
        Place place;
        std::map<uint32_t, EventRuns> events;
        std::map<uint32_t, MetricRuns> metrics;
    };

    std::vector<perf_set_event> events_;
    std::deque<std::string> strings_; // Those of `events_`.
    std::map<Place::Key, PlaceRuns> places_;
    RunningMean length_;
};

} // namespace perfattach::cli
