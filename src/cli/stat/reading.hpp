// SPDX-License-Identifier: MIT
// What stat has to report, whatever the format.
#pragma once

#include "base/count_sum.hpp"

#include <perfattach/perfattach.h>

#include <chrono>
#include <cmath>
#include <optional>
#include <string>
#include <tuple>
#include <vector>

namespace perfattach::cli {

// The mean of one figure over several runs, by Welford's method.
class RunningMean {
public:
    void add(double value) {
        const double step = value - mean_;
        mean_ += step / ++runs_;
        squares_ += step * (value - mean_);
    }

    uint32_t runs() const { return runs_; }
    double mean() const { return mean_; }
    // The sample standard deviation. It needs two runs.
    std::optional<double> stddev() const {
        return runs_ > 1 ? std::optional(std::sqrt(squares_ / (runs_ - 1))) : std::nullopt;
    }
    // The standard error of the mean, as a percentage of the mean: perf's "+- x%".
    std::optional<double> spread() const {
        const std::optional<double> deviation = stddev();
        if (!deviation || *deviation == 0) {
            return deviation;
        }
        const double percent = 100 * *deviation / std::sqrt(runs_) / std::abs(mean_);
        return std::isfinite(percent) ? std::optional(percent) : std::nullopt;
    }

private:
    uint32_t runs_ = 0;
    double mean_ = 0;
    double squares_ = 0;
};

// A CPU, core, socket or thread. With no field set, it is the whole target.
struct Place {
    int32_t socket = -1;
    int32_t die = -1;
    int32_t core = -1;
    int32_t cpu = -1;
    int32_t pid = -1;
    int32_t tid = -1;
    std::string comm;

    bool is_whole() const { return socket < 0 && cpu < 0 && tid < 0; }
    // The order of CPUs, cores and sockets.
    using Key = std::tuple<int32_t, int32_t, int32_t, int32_t>;
    Key key() const { return {socket, die, core, cpu}; }
};

struct StatRow {
    const perf_set_event *event;
    perf_set_count count;
    uint32_t cpus = 0; // How many CPUs' counts it sums.
    // Why the count is missing or incomplete, if it is.
    uint32_t reason = PERFATTACH_REASON_NONE;
    std::string message;
    std::optional<RunningMean> repeated;

    bool has_value() const { return perfattach::has_value(count); }
    double value() const { return repeated ? repeated->mean() : static_cast<double>(count.value); }
    double quantity() const { return value() * event->scale; }
};

struct MetricRow {
    const perfattach_metric *metric;
    perfattach_metric_value result;
    // Why the value is missing or incomplete, if it is.
    std::string reason;
    std::string message;
    std::optional<RunningMean> repeated;

    bool has_value() const {
        return result.state == PERF_SET_STATE_EXACT || result.state == PERF_SET_STATE_SCALED;
    }
};

struct PlaceReading {
    Place place;
    std::vector<StatRow> rows; // By event. An event may be missing, as it need not be on every CPU.
    std::vector<MetricRow> metrics;

    const StatRow *row_of(uint32_t event) const {
        const auto found = std::ranges::lower_bound(
            rows, event, {}, [](const StatRow &row) { return row.count.event; });
        return found != rows.end() && found->count.event == event ? &*found : nullptr;
    }
    uint32_t cpus() const {
        return rows.empty() ? 0 : std::ranges::max_element(rows, {}, &StatRow::cpus)->cpus;
    }
};

// A whole run, one interval of it, or the mean of several runs.
struct StatReading {
    // Among CPUs, cores or sockets, the events that are on no CPU come first, as the whole target.
    std::vector<PlaceReading> places;
    std::chrono::duration<double> time;   // From the start of the run to the end of this reading.
    std::chrono::duration<double> length; // How much of that time it covers.
};

// How long the runs took, in seconds.
struct RunTimes {
    RunningMean elapsed;
    RunningMean user; // These two have no runs unless a command was counted from its start.
    RunningMean system;
    int signal = 0; // The last that ended a command.
};

} // namespace perfattach::cli
