// SPDX-License-Identifier: MIT
#include "stat_rows.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <optional>
#include <utility>

namespace perfattach::cli {
namespace {

constexpr uint32_t shortfalls =
    PERF_SET_COUNT_PARTIAL | PERF_SET_COUNT_CUT_OFF | PERF_SET_COUNT_STARVED;

// The library explains an event's total, and one interval or CPU may lack what the total has.
void explain_row(StatRow &row, const perfattach_error &total) {
    const bool idle = row.count.state == PERF_SET_STATE_NOT_COUNTED && row.count.enabled_ns == 0 &&
                      (row.count.flags & shortfalls) == 0;
    if (idle) {
        row.reason = PERFATTACH_REASON_IDLE;
        row.message = fmt::format("{}: the target did not run{}", row.event->name,
                                  row.count.cpu < 0 ? "" : " on this CPU");
    } else if (total.reason != PERFATTACH_REASON_NONE) {
        row.reason = total.reason;
        row.message = total.message;
    } else if (!row.has_value() || (row.count.flags & PERF_SET_COUNT_STARVED) != 0) {
        row.reason = PERFATTACH_REASON_BUSY;
        row.message = fmt::format("{}: other events held the hardware counters; count fewer events "
                                  "at once, or for longer",
                                  row.event->name);
    }
}

} // namespace

std::vector<StatRow> take_rows(EventSet &set, bool per_cpu) {
    auto counts = set.read(per_cpu ? perf_set_group_delta_per_cpu : perf_set_group_delta);
    std::ranges::sort(counts, {}, place_of);

    std::vector<StatRow> rows;
    std::optional<uint32_t> explained;
    perfattach_error explanation{};
    for (const perf_set_count &count : counts) {
        StatRow &row = rows.emplace_back(StatRow{&set.events().at(count.event), count});
        if (!row.has_value() || (count.flags & shortfalls) != 0) {
            if (std::exchange(explained, count.event) != count.event) {
                explanation = set.explain(count.event);
            }
            explain_row(row, explanation);
        }
    }
    return rows;
}

std::string_view modifiers_of(const perf_set_event &event) {
    const std::string_view name = event.name;
    const size_t mark = name.find_last_not_of("ukhGHIDep");
    const bool marked = mark != std::string_view::npos && (name[mark] == ':' || name[mark] == '/');
    return marked ? name.substr(mark + 1) : "";
}

} // namespace perfattach::cli
