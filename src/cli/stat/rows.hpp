// SPDX-License-Identifier: MIT
// Why a row is short, and how a row reads.
#pragma once

#include "cli/common/failure.hpp"
#include "cli/stat/reading.hpp"
#include "cli/stat/stat.hpp"

#include <functional>
#include <map>
#include <span>
#include <string_view>

namespace perfattach::cli {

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

// A count, with an explanation if it is missing or incomplete.
StatRow explained_row(const perf_set_count &count, std::span<const perf_set_event> events,
                      Explanations &explanations);

// A row's value and an event's unit, as tables show them.
std::string number_shown(const StatRow &row);
std::string unit_shown(const perf_set_event &event);
std::string number_shown(const MetricRow &row);
// Two, or as many as keep three digits of a small value.
int decimals_of(const MetricRow &row);
// A row's message without its event's name, so that events with one cause can share a note.
std::string cause_of(const StatRow &row);

// The modifier letters at the end of a name such as "cycles:uk", or "".
std::string_view modifiers_of(std::string_view name);

bool is_cpu_time(const perf_set_event &event);
// Whether it counted user mode only, although its name does not ask for that.
bool lost_kernel_mode(const StatRow &row);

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
