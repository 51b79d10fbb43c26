// SPDX-License-Identifier: MIT
#include "cli/stat/rows.hpp"

#include "base/shortfall.hpp"
#include "cli/common/text.hpp"

#include <fmt/format.h>
#include <linux/perf_event.h>

#include <algorithm>
#include <cstring>
#include <utility>

namespace perfattach::cli {
namespace {

// The library explains an event's total, and one interval or CPU may lack what the total has.
void explain_row(StatRow &row, Explanations &explanations) {
    const bool is_supported = row.count.state != PERF_SET_STATE_UNSUPPORTED;
    const std::optional<Error> own = is_supported ? shortfall_of(row.count) : std::nullopt;
    if (is_supported && !own) {
        return;
    }
    const bool is_idle = own && own->reason() == PERFATTACH_REASON_IDLE;
    if (const perfattach_error &total = explanations.of(row.count.event);
        total.reason != PERFATTACH_REASON_NONE && !is_idle) {
        row.reason = total.reason;
        row.message = total.message;
    } else if (own) {
        row.reason = own->reason();
        row.message = own->within(row.event->name).what();
    }
}

} // namespace

const perfattach_error &Explanations::of(uint32_t event) {
    const auto known = answers_.find(event);
    return known != answers_.end() ? known->second : answers_[event] = ask_(event);
}

StatRow explained_row(const perf_set_count &count, std::span<const perf_set_event> events,
                      Explanations &explanations) {
    StatRow row{&events[count.event], count};
    explain_row(row, explanations);
    return row;
}

std::string number_shown(const StatRow &row) {
    if (std::string_view(row.event->unit) == "ns") {
        return with_commas(row.quantity() / 1e6, 2);
    }
    // A mean that is not 0 must not be rounded to it.
    const bool is_whole = row.event->scale == 1 && (row.count.value > 0 || row.value() == 0);
    return is_whole ? with_commas(row.count.value) : with_commas(row.quantity(), 2);
}

int decimals_of(const MetricRow &row) {
    const double size = std::abs(row.result.value);
    return size > 0 && size < 1 ? std::min(2 - static_cast<int>(std::floor(std::log10(size))), 20)
                                : 2;
}

std::string number_shown(const MetricRow &row) {
    return (row.result.value < 0 ? "-" : "") +
           with_commas(std::abs(row.result.value), decimals_of(row));
}

std::string unit_shown(const perf_set_event &event) {
    return std::string_view(event.unit) == "ns" ? "ms" : event.unit;
}

std::string cause_of(const StatRow &row) {
    const size_t name = row.message.find(row.event->name);
    const size_t colon = name == std::string::npos
                             ? name
                             : row.message.find(": ", name + std::strlen(row.event->name));
    return colon == std::string::npos ? row.message : row.message.substr(colon + 2);
}

std::string_view modifiers_of(std::string_view name) {
    const size_t mark = name.find_last_not_of("ukhGHIDepPSWb");
    const bool marked = mark != std::string_view::npos && (name[mark] == ':' || name[mark] == '/');
    return marked ? name.substr(mark + 1) : "";
}

bool is_cpu_time(const perf_set_event &event) {
    return event.type == PERF_TYPE_SOFTWARE &&
           (event.config == PERF_COUNT_SW_CPU_CLOCK || event.config == PERF_COUNT_SW_TASK_CLOCK);
}

bool lost_kernel_mode(const StatRow &row) {
    return (row.count.flags & PERF_SET_COUNT_USER_ONLY) != 0 &&
           modifiers_of(row.event->name).find('u') == std::string_view::npos;
}

void LeftOut::add(const StatRow &row) {
    auto found = std::ranges::find(causes_, cause_of(row), &Cause::text);
    if (found == causes_.end()) {
        found = causes_.insert(found, {cause_of(row), {}});
    }
    if (std::ranges::count(found->events, row.event->name) == 0) {
        found->events.emplace_back(row.event->name);
    }
}

std::string LeftOut::text() const {
    std::string text;
    for (const auto &[cause, events] : causes_) {
        text += paragraph(" ", escaped(fmt::format("No {}: {}", join(events, ", "), cause)));
    }
    return text;
}

} // namespace perfattach::cli
