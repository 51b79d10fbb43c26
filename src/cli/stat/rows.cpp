// SPDX-License-Identifier: MIT
#include "cli/stat/rows.hpp"

#include "base/shortfall.hpp"
#include "cli/common/text.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cstring>
#include <fstream>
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

// An offline CPU has no topology, and keeps its own row.
int first_cpu_of_core(int cpu) {
    std::ifstream(
        fmt::format("/sys/devices/system/cpu/cpu{}/topology/thread_siblings_list", cpu)) >>
        cpu;
    return cpu;
}

// An event with the term `percore` has one row for each core, under the core's first CPU.
std::vector<perf_set_count> sum_by_core(std::span<const perf_set_count> counts) {
    std::map<std::pair<uint32_t, int32_t>, perf_set_count> rows;
    for (perf_set_count count : counts) {
        if ((count.flags & PERF_SET_COUNT_PER_CORE) != 0 && count.cpu >= 0) {
            count.cpu = first_cpu_of_core(count.cpu);
        }
        const auto [found, is_first] = rows.emplace(place_of(count), count);
        perf_set_count &sum = found->second;
        if (is_first || count.enabled_ns == 0) {
            continue;
        }
        const bool one_starved =
            sum.enabled_ns != 0 && (sum.running_ns == 0) != (count.running_ns == 0);
        sum = {sum.value + count.value,
               sum.raw + count.raw,
               sum.enabled_ns + count.enabled_ns,
               sum.running_ns + count.running_ns,
               std::max(sum.state, count.state),
               sum.flags | count.flags | (one_starved ? PERF_SET_COUNT_PARTIAL : 0),
               sum.event,
               sum.cpu};
    }
    std::vector<perf_set_count> summed;
    summed.reserve(rows.size());
    for (const auto &[place, row] : rows) {
        summed.push_back(row);
    }
    return summed;
}

} // namespace

const perfattach_error &Explanations::of(uint32_t event) {
    const auto known = answers_.find(event);
    return known != answers_.end() ? known->second : answers_[event] = ask_(event);
}

std::vector<StatRow> rows_of(std::span<perf_set_count> counts,
                             std::span<const perf_set_event> events, Explanations &explanations) {
    std::ranges::sort(counts, {}, place_of);
    std::vector<StatRow> rows;
    for (const perf_set_count &count : counts) {
        explain_row(rows.emplace_back(StatRow{&events[count.event], count}), explanations);
    }
    return rows;
}

std::vector<StatRow> take_rows(EventSet &set, bool per_cpu) {
    auto counts = per_cpu ? sum_by_core(set.read(perf_set_group_delta_per_cpu))
                          : set.read(perf_set_group_delta);
    Explanations explanations([&](uint32_t event) { return set.explain(event); });
    return rows_of(counts, set.events(), explanations);
}

std::string number_shown(const StatRow &row) {
    if (std::string_view(row.event->unit) == "ns") {
        return with_commas(row.quantity() / 1e6, 2);
    }
    return row.event->scale == 1 ? with_commas(row.count.value) : with_commas(row.quantity(), 2);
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

std::string_view modifiers_of(const perf_set_event &event) {
    const std::string_view name = event.name;
    const size_t mark = name.find_last_not_of("ukhGHIDepPSWb");
    const bool marked = mark != std::string_view::npos && (name[mark] == ':' || name[mark] == '/');
    return marked ? name.substr(mark + 1) : "";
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
