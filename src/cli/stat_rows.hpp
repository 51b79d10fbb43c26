// SPDX-License-Identifier: MIT
// What stat has to report, whatever the format.
#pragma once

#include "event_set.hpp"

#include <chrono>
#include <span>
#include <string_view>

namespace perfattach::cli {

struct StatRow {
    const perf_set_event *event;
    perf_set_count count;
    // Why the count is missing or incomplete, if it is.
    uint32_t reason = PERFATTACH_REASON_NONE;
    std::string message;

    bool has_value() const {
        return count.state == PERF_SET_STATE_EXACT || count.state == PERF_SET_STATE_SCALED;
    }
    double quantity() const { return static_cast<double>(count.value) * event->scale; }
};

// What rows are ordered by.
inline std::pair<uint32_t, int32_t> place_of(const perf_set_count &count) {
    return {count.event, count.cpu};
}

// A whole run, or one interval of it.
struct StatReading {
    std::vector<StatRow> rows;            // By event, then by CPU.
    std::chrono::duration<double> time;   // From the start of the run to the end of this reading.
    std::chrono::duration<double> length; // How much of that time it covers.
};

// What was counted since the last call, each shortfall with its explanation.
std::vector<StatRow> take_rows(EventSet &set, bool per_cpu);

// The letters that end a name such as "cycles:uk", or nothing.
std::string_view modifiers_of(const perf_set_event &event);

// An object for each row. `time` and `cpu` are there only if asked for.
std::string stat_json(const StatReading &reading, bool with_time, bool with_cpu);

// A figure derived from a row, such as {"1.52", "instructions per cycle"}, or two empty strings.
struct Rate {
    std::string number;
    std::string label;
};
Rate rate_of(const StatRow &row, const StatReading &reading,
             std::span<const perf_set_event> events);

} // namespace perfattach::cli
