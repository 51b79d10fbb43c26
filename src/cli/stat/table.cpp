// SPDX-License-Identifier: MIT
#include "cli/stat/table.hpp"

#include "cli/common/text.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cstring>

namespace perfattach::cli {
namespace {

using Column = Table::Column;

std::vector<Column> columns(bool intervals) {
    // Intervals are printed as they come, so leave room for the numbers to grow.
    const size_t time_width = intervals ? 8 : 0;
    const size_t rate_width = intervals ? 6 : 0;
    return {{Column::right, time_width},
            {Column::left}, // CPU
            {Column::right, 16},
            {Column::left, 0, 1}, // unit
            {Column::left},       // event
            {Column::right, rate_width, 3},
            {Column::left, 0, 1}, // the rate's label
            {Column::left}};      // remarks
}

// The number and its unit.
std::pair<std::string, std::string> amount(const StatRow &row) {
    if (!row.has_value()) {
        return {row.count.state == PERF_SET_STATE_UNSUPPORTED ? "<unsupported>" : "<not counted>",
                ""};
    }
    return {number_shown(row), unit_shown(*row.event)};
}

double seconds_in(const timeval &time) {
    return static_cast<double>(time.tv_sec) + (static_cast<double>(time.tv_usec) / 1e6);
}

} // namespace

StatTable::StatTable(const StatOptions &options, std::span<const perf_set_event> events)
    : options_(options), events_(events), table_(columns(options.interval.has_value())) {}

std::string StatTable::rows(const StatReading &reading) {
    const bool first = !std::exchange(titled_, true);
    for (const StatRow &row : reading.rows) {
        // The user did not name the default events, so unsupported ones get no rows.
        if (options_.events.empty() && row.count.state == PERF_SET_STATE_UNSUPPORTED) {
            if (first) {
                left_out_.add(row);
            }
            continue;
        }
        const auto [number, unit] = amount(row);
        const Rate rate = rate_of(row, reading, events_);
        table_.add({options_.interval ? fmt::format("{:.3f}", reading.time.count()) : "",
                    row.count.cpu >= 0 ? fmt::format("CPU{}", row.count.cpu) : "", number, unit,
                    row.event->name, rate.number, rate.label, remarks(row)});
    }
    const std::string title = fmt::format("\n Counts for {}:\n\n", describe(options_.target));
    return (first ? title : "") + table_.take_text();
}

std::string StatTable::footer(std::chrono::duration<double> elapsed,
                              const std::optional<Child::Ending> &ending) const {
    std::string text = fmt::format("\n {} s elapsed", with_commas(elapsed.count(), 3));
    if (ending && options_.target.kind() == Target::Kind::command) {
        text += fmt::format(", {} s user, {} s system",
                            with_commas(seconds_in(ending->usage.ru_utime), 3),
                            with_commas(seconds_in(ending->usage.ru_stime), 3));
    }
    if (ending && ending->signal != 0) {
        text += fmt::format("; the command was ended by signal {} ({})", ending->signal,
                            strsignal(ending->signal));
    }
    text += footnotes_.empty() && left_out_.empty() ? "\n" : "\n\n";
    for (size_t i = 0; i < footnotes_.size(); ++i) {
        text += paragraph(fmt::format(" [{}] ", i + 1), escaped(footnotes_[i]));
    }
    return text + left_out_.text() + '\n';
}

std::string StatTable::remarks(const StatRow &row) {
    const perf_set_count &count = row.count;
    std::vector<std::string> words;
    if (count.state == PERF_SET_STATE_SCALED && count.enabled_ns > 0) {
        words.push_back(
            fmt::format("(scaled: ran {:.1f}%)", 100.0 * static_cast<double>(count.running_ns) /
                                                     static_cast<double>(count.enabled_ns)));
    }
    if ((count.flags & PERF_SET_COUNT_CUT_OFF) != 0) {
        words.emplace_back("cut off");
    } else if (row.has_value() && (count.flags & PERF_SET_COUNT_PARTIAL) != 0) {
        words.emplace_back("partial");
    }
    if (row.has_value() && (count.flags & PERF_SET_COUNT_MIXED) != 0) {
        words.emplace_back("mixed");
    }
    if (row.reason != PERFATTACH_REASON_NONE) {
        words.push_back(footnote(cause_of(row)));
    }
    if (row.has_value() && (count.flags & PERF_SET_COUNT_USER_ONLY) != 0 &&
        modifiers_of(*row.event).find('u') == std::string_view::npos) {
        words.push_back(footnote("counted in user mode only; 'perfattach doctor' shows whether "
                                 "this user may count kernel mode"));
    }
    return join(words, " ");
}

std::string StatTable::footnote(const std::string &cause) {
    auto found = std::ranges::find(footnotes_, cause);
    if (found == footnotes_.end()) {
        found = footnotes_.insert(found, cause);
    }
    return fmt::format("[{}]", found - footnotes_.begin() + 1);
}

} // namespace perfattach::cli
