// SPDX-License-Identifier: MIT
#include "cli/stat/table.hpp"

#include "cli/common/text.hpp"
#include "cli/stat/places.hpp"
#include "cli/stat/rates.hpp"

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
            {Column::left},  // place
            {Column::right}, // its CPUs
            {Column::right, 16},
            {Column::left, 0, 1}, // unit
            {Column::left},       // event
            {Column::right, rate_width, 3},
            {Column::left, 0, 1}, // the rate's label
            {Column::right},      // spread
            {Column::left}};      // remarks
}

const char *missing_value(uint32_t state) {
    return state == PERF_SET_STATE_UNSUPPORTED ? "<unsupported>" : "<not counted>";
}

std::string spread_shown(const std::optional<RunningMean> &repeated) {
    const std::optional<double> spread = repeated ? repeated->spread() : std::nullopt;
    return spread ? fmt::format("+- {:.2f}%", *spread) : "";
}

// What is to be said of an event's value and of a metric's alike.
void add_caveats(std::vector<std::string> &words, bool has_value, uint32_t flags,
                 const std::optional<RunningMean> &repeated, uint32_t runs) {
    if (has_value && repeated && repeated->runs() < runs) {
        words.push_back(fmt::format("(in {} of {} runs)", repeated->runs(), runs));
    }
    if ((flags & PERF_SET_COUNT_CUT_OFF) != 0) {
        words.emplace_back("cut off");
    } else if (has_value && (flags & PERF_SET_COUNT_PARTIAL) != 0) {
        words.emplace_back("partial");
    }
    if (has_value && (flags & PERF_SET_COUNT_MIXED) != 0) {
        words.emplace_back("mixed");
    }
}

} // namespace

StatTable::StatTable(const StatOptions &options)
    : options_(options), table_(columns(options.interval.has_value())) {}

std::string StatTable::rows(const StatReading &reading, uint32_t runs) {
    const std::string time = options_.interval ? fmt::format("{:.3f}", reading.time.count()) : "";
    add_counts(reading, time, runs);
    add_metrics(reading, time, runs);
    const std::string title =
        fmt::format("\n Counts for {}{}:\n\n", describe(options_.target),
                    options_.repeat > 0 ? ", mean of " + count_of(runs, "run", "runs") : "");
    return (std::exchange(titled_, true) ? "" : title) + table_.take_text();
}

void StatTable::add_counts(const StatReading &reading, const std::string &time, uint32_t runs) {
    for (const auto &[at, row] : rows_in_order(reading.places, options_)) {
        // The user did not name the default events, so unsupported ones get no rows.
        if (options_.has_default_events() && row->count.state == PERF_SET_STATE_UNSUPPORTED) {
            left_out_.add(*row);
            continue;
        }
        const Rate rate = rate_of(*row, *at, reading.length.count());
        table_.add({time, place_label(at->place), cpus_shown(row->cpus),
                    row->has_value() ? number_shown(*row) : missing_value(row->count.state),
                    row->has_value() ? unit_shown(*row->event) : "", row->event->name, rate.number,
                    rate.label, spread_shown(row->repeated), remarks(*row, runs)});
    }
}

void StatTable::add_metrics(const StatReading &reading, const std::string &time, uint32_t runs) {
    bool needs_gap = !options_.interval;
    for (const PlaceReading &at : reading.places) {
        for (const MetricRow &row : at.metrics) {
            if (std::exchange(needs_gap, false)) {
                table_.add(std::vector<std::string>(columns(false).size()));
            }
            table_.add({time, place_label(at.place), cpus_shown(at.cpus()),
                        row.has_value() ? number_shown(row) : missing_value(row.result.state),
                        row.has_value() ? row.metric->unit : "", row.metric->name, "", "",
                        spread_shown(row.repeated), remarks(row, runs)});
        }
    }
}

std::string StatTable::cpus_shown(uint32_t cpus) const {
    return options_.sums_cpus() && cpus > 0 ? count_of(cpus, "CPU", "CPUs") : "";
}

std::string StatTable::footer(const RunTimes &times) const {
    std::string text = fmt::format("\n {} s elapsed", with_commas(times.elapsed.mean(), 3));
    if (times.elapsed.spread()) {
        text += fmt::format(" ({})", spread_shown(times.elapsed));
    }
    if (times.user.runs() > 0) {
        text += fmt::format(", {} s user, {} s system", with_commas(times.user.mean(), 3),
                            with_commas(times.system.mean(), 3));
    }
    if (times.signal != 0) {
        text += fmt::format("; the command was ended by signal {} ({})", times.signal,
                            strsignal(times.signal));
    }
    text += footnotes_.empty() && left_out_.empty() ? "\n" : "\n\n";
    for (size_t i = 0; i < footnotes_.size(); ++i) {
        text += paragraph(fmt::format(" [{}] ", i + 1), escaped(footnotes_[i]));
    }
    return text + left_out_.text() + '\n';
}

std::string StatTable::remarks(const StatRow &row, uint32_t runs) {
    const perf_set_count &count = row.count;
    std::vector<std::string> words;
    if (count.state == PERF_SET_STATE_SCALED && count.enabled_ns > 0) {
        words.push_back(
            fmt::format("(scaled: ran {:.1f}%)", 100.0 * static_cast<double>(count.running_ns) /
                                                     static_cast<double>(count.enabled_ns)));
    }
    add_caveats(words, row.has_value(), count.flags, row.repeated, runs);
    if (row.reason != PERFATTACH_REASON_NONE) {
        words.push_back(footnote(cause_of(row)));
    }
    if (row.has_value() && lost_kernel_mode(row)) {
        words.push_back(footnote("counted in user mode only; 'perfattach doctor' shows whether "
                                 "this user may count kernel mode"));
    }
    return join(words, " ");
}

std::string StatTable::remarks(const MetricRow &row, uint32_t runs) {
    std::vector<std::string> words;
    if (row.result.state == PERF_SET_STATE_SCALED) {
        words.emplace_back("(scaled)");
    }
    add_caveats(words, row.has_value(), row.result.flags, row.repeated, runs);
    if (!row.reason.empty()) {
        words.push_back(footnote(row.message));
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
