// SPDX-License-Identifier: MIT
// What stat has to report, whatever the format.
#pragma once

#include "cli/common/event_set.hpp"
#include "cli/stat/stat.hpp"

#include <chrono>
#include <functional>
#include <map>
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

// The sort key of a row.
inline std::pair<uint32_t, int32_t> place_of(const perf_set_count &count) {
    return {count.event, count.cpu};
}

// A whole run, or one interval of it.
struct StatReading {
    std::vector<StatRow> rows;            // By event, then by CPU.
    std::chrono::duration<double> time;   // From the start of the run to the end of this reading.
    std::chrono::duration<double> length; // How much of that time it covers.
};

// Caches the library's explanation of each event's total.
class Explanations {
public:
    explicit Explanations(std::function<perfattach_error(uint32_t event)> ask)
        : ask_(std::move(ask)) {}

    const perfattach_error &of(uint32_t event);

private:
    std::function<perfattach_error(uint32_t)> ask_;
    std::map<uint32_t, perfattach_error> answers_;
};

// Sorts the counts, and adds an explanation to each one that is missing or incomplete.
std::vector<StatRow> rows_of(std::span<perf_set_count> counts,
                             std::span<const perf_set_event> events, Explanations &explanations);
// What was counted since the last call.
std::vector<StatRow> take_rows(EventSet &set, bool per_cpu);

// A row's value and an event's unit, as tables show them.
std::string number_shown(const StatRow &row);
std::string unit_shown(const perf_set_event &event);
// A row's message without its event's name, so that events with one cause can share a note.
std::string cause_of(const StatRow &row);

// The modifier letters at the end of a name such as "cycles:uk", or "".
std::string_view modifiers_of(const perf_set_event &event);

// One JSON object for each row.
struct CgroupReading;
std::string stat_json(std::span<const StatRow> rows, std::chrono::duration<double> time,
                      const StatOptions &options, const CgroupReading *cgroup = nullptr);

// A figure derived from a row, such as {"1.52", "instructions per cycle"}, or two empty strings.
struct Rate {
    std::string number;
    std::string label;
};
Rate rate_of(const StatRow &row, const StatReading &reading,
             std::span<const perf_set_event> events);

// The unsupported events, which a table leaves out, by cause.
class LeftOut {
public:
    void add(const StatRow &row);
    bool empty() const { return causes_.empty(); }
    // A paragraph for each cause.
    std::string text() const;

private:
    struct Cause {
        std::string text;
        std::vector<std::string> events;
    };

    std::vector<Cause> causes_;
};

} // namespace perfattach::cli
