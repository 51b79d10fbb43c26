// SPDX-License-Identifier: MIT
#include "cli/stat/cgroup_table.hpp"

#include "cli/common/table.hpp"
#include "cli/common/text.hpp"

#include <fmt/format.h>

#include <algorithm>

namespace perfattach::cli {
namespace {

// The cells of one cgroup at one place.
struct CgroupLine {
    std::string place;
    std::vector<std::string> counts;
    std::string cgroup;
};

std::string label_of(const CgroupReading &cgroup) {
    if ((cgroup.flags & PERFATTACH_CGROUP_OVERFLOW) != 0) {
        return "(all that found no room)";
    }
    const bool is_removed = (cgroup.flags & PERFATTACH_CGROUP_REMOVED) != 0;
    return escaped(cgroup.path) + (is_removed ? " (removed)" : "");
}

std::string heading_of(std::string_view name, std::string_view unit) {
    return escaped(name) + (unit.empty() ? " " : fmt::format(" ({}) ", escaped(unit)));
}

} // namespace

std::string CgroupTable::text(std::span<const CgroupReading> cgroups,
                              std::chrono::duration<double> time, size_t most_lines) {
    marks_.clear();
    left_out_ = {};
    std::vector<std::pair<uint64_t, const CgroupReading *>> busiest;
    busiest.reserve(cgroups.size());
    for (const CgroupReading &cgroup : cgroups) {
        busiest.emplace_back(cgroup.busy_ns(), &cgroup);
    }
    std::ranges::stable_sort(busiest, std::greater(), [](const auto &each) { return each.first; });

    std::vector<CgroupLine> lines(1, {.cgroup = "cgroup"});
    for (const perf_set_event &event : events_) {
        if (event.reason == PERFATTACH_REASON_NONE) {
            lines.front().counts.push_back(heading_of(event.name, unit_shown(event)));
        }
    }
    for (const perfattach_metric &metric : metrics_) {
        lines.front().counts.push_back(heading_of(metric.name, metric.unit));
    }
    for (const auto &[busy, cgroup] : busiest) {
        for (const PlaceReading &place : cgroup->reading.places) {
            bool has_counts = false;
            for (const StatRow &row : place.rows) {
                if (row.count.state == PERF_SET_STATE_UNSUPPORTED) {
                    left_out_.add(row);
                } else {
                    has_counts = true;
                }
            }
            if (has_counts) {
                lines.push_back({place_label(place.place), cells(place), label_of(*cgroup)});
            }
        }
    }

    const std::string title =
        fmt::format("\n Counts for each cgroup below {}, {} {:.3f} s:\n\n",
                    in_quotes(options_.each_cgroup.value_or("")),
                    options_.interval ? "in the interval that ends at" : "over", time.count());
    std::string ending = legend();
    const size_t taken = std::ranges::count(title + ending, '\n') + 1;
    if (const size_t room = std::max(most_lines, taken + 2) - taken; lines.size() > room) {
        ending.insert(0, fmt::format("  and {} more\n", lines.size() - room));
        lines.resize(room);
    }
    std::vector<Table::Column> layout(lines.front().counts.size() + 2, {Table::Column::right, 8});
    layout.front() = layout.back() = {Table::Column::left};
    Table table(layout);
    for (CgroupLine &line : lines) {
        line.counts.insert(line.counts.begin(), line.place);
        line.counts.push_back(line.cgroup);
        table.add(std::move(line.counts));
    }
    return title + table.take_text() + ending;
}

std::vector<std::string> CgroupTable::cells(const PlaceReading &place) {
    std::vector<std::string> texts;
    for (uint32_t event = 0; event < events_.size(); ++event) {
        if (events_[event].reason != PERFATTACH_REASON_NONE) {
            continue;
        }
        const StatRow *row = place.row_of(event);
        texts.push_back(row ? cell(number_shown(*row), row->count.state, row->count.flags,
                                   row->reason == PERFATTACH_REASON_IDLE, cause_of(*row))
                            : "");
    }
    const size_t event_columns = texts.size();
    for (const MetricRow &row : place.metrics) {
        texts.push_back(
            cell(row.has_value() ? number_shown(row) : "", row.result.state, row.result.flags,
                 row.reason == perfattach_reason_name(PERFATTACH_REASON_IDLE), row.message));
    }
    texts.resize(event_columns + metrics_.size());
    return texts;
}

std::string CgroupTable::cell(const std::string &number, uint32_t state, uint32_t flags,
                              bool is_idle, const std::string &cause) {
    const auto marked = [&](const std::string &mark, const std::string &meaning) {
        marks_.emplace(mark, meaning);
        return mark;
    };
    if (state != PERF_SET_STATE_EXACT && state != PERF_SET_STATE_SCALED) {
        return (is_idle ? marked("-", "did not run") : marked("?", cause)) + " ";
    }
    if ((flags & PERF_SET_COUNT_PARTIAL) != 0) {
        return number + marked("+", "partial: " + cause);
    }
    if (state == PERF_SET_STATE_SCALED) {
        return number + marked("~", "scaled: it shared the counters");
    }
    return number + ((flags & PERF_SET_COUNT_MIXED) != 0 ? marked("*", "mixed: " + cause) : " ");
}

std::string CgroupTable::legend() const {
    std::string text = "\n";
    for (const auto &[mark, meaning] : marks_) {
        text += paragraph(fmt::format(" {} ", mark), escaped(meaning));
    }
    return text + left_out_.text();
}

} // namespace perfattach::cli
