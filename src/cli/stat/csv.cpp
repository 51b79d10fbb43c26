// SPDX-License-Identifier: MIT
#include "cli/stat/csv.hpp"

#include "cli/common/text.hpp"
#include "cli/stat/csv_names.hpp"
#include "cli/stat/rates.hpp"

#include <fmt/format.h>

#include <array>
#include <ctime>

namespace perfattach::cli {
namespace {

std::string started_on_heading() {
    const time_t now = time(nullptr);
    std::array<char, 32> text{};
    return fmt::format("# started on {}\n", ctime_r(&now, text.data()) ? text.data() : "\n");
}

std::string csv_value(const StatRow &row) {
    if (!row.has_value()) {
        return row.count.state == PERF_SET_STATE_UNSUPPORTED ? "<not supported>" : "<not counted>";
    }
    if (is_cpu_time(*row.event)) {
        return fmt::format("{:.2f}", row.quantity() / 1e6);
    }
    if (row.event->scale == 1) {
        return std::to_string(row.count.value);
    }
    const bool is_whole = std::floor(row.event->scale) == row.event->scale;
    return fmt::format("{:.{}f}", row.quantity(), is_whole ? 0 : 2);
}

// perf's columns cannot say that a count is inexact, or why a metric has no value.
std::string csv_comment(std::string_view name, bool has_value, uint32_t flags,
                        std::string_view cause) {
    const char *what = !has_value                              ? "has no value"
                       : (flags & PERF_SET_COUNT_CUT_OFF) != 0 ? "was cut off"
                       : (flags & PERF_SET_COUNT_PARTIAL) != 0 ? "is partial"
                                                               : "is mixed";
    return escaped(fmt::format("# {} {}: {}", name, what, cause)) + '\n';
}

// In perf every row has a place. An unsupported event is on each CPU, and a tool event on the
// first.
std::vector<PlaceReading> with_every_row_placed(std::vector<PlaceReading> places,
                                                const StatOptions &options) {
    if (!options.reads_each_cpu() || places.empty() || !places.front().place.is_whole()) {
        return places;
    }
    if (places.size() == 1) {
        places.front().place = options.rows_per == RowsPer::cpu    ? Place{.cpu = 0}
                               : options.rows_per == RowsPer::core ? Place{0, 0, 0}
                                                                   : Place{.socket = 0};
        return places;
    }
    const std::vector<StatRow> unplaced = std::move(places.front().rows);
    places.erase(places.begin());
    for (PlaceReading &place : places) {
        const uint32_t cpus = place.cpus();
        for (StatRow row : unplaced) {
            if (&place == &places.front() || row.count.state == PERF_SET_STATE_UNSUPPORTED) {
                row.cpus = cpus;
                place.rows.push_back(std::move(row));
            }
        }
        std::ranges::stable_sort(place.rows, {},
                                 [](const StatRow &row) { return row.count.event; });
    }
    return places;
}

} // namespace

StatCsv::StatCsv(const StatOptions &options, std::span<const perf_set_event> events,
                 size_t metric_events)
    : options_(options), separator_(options.separator.value_or(",")),
      needs_heading_(options.output && *options.output != "-") {
    const std::string typed = join(options.events, ",");
    names_ = names_as_typed(events, metric_events, typed);
    for (std::string &name : names_) {
        // As in perf, the user's own text is left alone, even if it has the separator.
        name = typed.find(name) != std::string::npos ? escaped(name) : as_field(name);
    }
}

std::string StatCsv::lines(const StatReading &reading, const CgroupReading *cgroup) {
    std::optional<std::string> path = options_.target.cgroup;
    if (cgroup) {
        // perf prints no leading slash, except for the root.
        const std::string &full = cgroup->path;
        path = full.empty() ? "<overflow>" : full.substr(full.size() > 1 && full[0] == '/' ? 1 : 0);
    }
    std::string text = std::exchange(needs_heading_, false) ? started_on_heading() : "";
    const std::vector<PlaceReading> places = with_every_row_placed(reading.places, options_);
    for (const auto &[at, row] : rows_in_order(places, options_)) {
        Fields fields = leading_fields(reading, at->place, row->cpus);
        add_count(fields, *row, path);
        const Rate rate = perf_rate_of(*row, *at, reading.length.count());
        fields.insert(fields.end(), {rate.number, rate.label});
        text += line_of(fields);
        if (row->has_value() && row->reason != PERFATTACH_REASON_NONE) {
            text += csv_comment(name_of(*row), true, row->count.flags, cause_of(*row));
        }
    }
    for (const PlaceReading &at : places) {
        for (const MetricRow &row : at.metrics) {
            Fields fields = leading_fields(reading, at.place, at.cpus());
            add_metric(fields, row, path);
            text += line_of(fields);
            if (!row.reason.empty()) {
                text +=
                    csv_comment(row.metric->name, row.has_value(), row.result.flags, row.message);
            }
        }
    }
    return text;
}

StatCsv::Fields StatCsv::leading_fields(const StatReading &reading, const Place &place,
                                        uint32_t cpus) const {
    Fields fields;
    if (options_.interval) {
        fields.push_back(fmt::format("{:16.9f}", reading.time.count()));
    }
    if (options_.rows_per == RowsPer::thread) {
        fields.push_back(fmt::format("{}-{}", as_field(place.comm), place.tid));
    } else if (options_.reads_each_cpu()) {
        fields.push_back(place_label(place));
    }
    if (options_.sums_cpus()) {
        fields.push_back(std::to_string(cpus));
    }
    return fields;
}

void StatCsv::add_count(Fields &fields, const StatRow &row,
                        const std::optional<std::string> &cgroup) const {
    fields.insert(fields.end(),
                  {csv_value(row), is_cpu_time(*row.event) ? "msec" : as_field(row.event->unit),
                   name_of(row)});
    if (cgroup) {
        fields.push_back(as_field(*cgroup));
    }
    if (options_.repeat > 1 && row.repeated) {
        fields.push_back(fmt::format("{:.2f}%", row.repeated->spread().value_or(0)));
    }
    const auto running = static_cast<double>(row.count.running_ns);
    const auto enabled = static_cast<double>(row.count.enabled_ns);
    fields.push_back(std::to_string(row.count.running_ns));
    fields.push_back(fmt::format("{:.2f}", enabled > 0 ? 100 * running / enabled : 100));
}

void StatCsv::add_metric(Fields &fields, const MetricRow &row,
                         const std::optional<std::string> &cgroup) const {
    fields.insert(fields.end(), 3, "");
    if (cgroup) {
        fields.push_back(as_field(*cgroup));
    }
    fields.insert(fields.end(), options_.repeat > 1 ? 3 : 2, "");
    fields.push_back(row.has_value() ? fmt::format("{:.{}f}", row.result.value, decimals_of(row))
                                     : "");
    const std::string unit = row.metric->unit;
    fields.push_back(as_field((unit.empty() ? "" : unit + "  ") + row.metric->name));
}

std::string StatCsv::name_of(const StatRow &row) const {
    const std::string &name = names_[row.count.event];
    if (!lost_kernel_mode(row)) {
        return name;
    }
    return name + (name.ends_with('/') || !modifiers_of(name).empty() ? "u" : ":u");
}

// Such text must not add a column or a line, or turn its line into a comment.
std::string StatCsv::as_field(std::string_view foreign) const {
    char stand_in = '_';
    while (separator_.find(stand_in) != std::string::npos && stand_in < '~') {
        ++stand_in;
    }
    std::string text = escaped(foreign);
    for (char &c : text) {
        if (separator_.find(c) != std::string::npos || (c == '#' && &c == text.data())) {
            c = stand_in;
        }
    }
    return text;
}

std::string StatCsv::line_of(const Fields &fields) const {
    return join(fields, separator_) + '\n';
}

} // namespace perfattach::cli
