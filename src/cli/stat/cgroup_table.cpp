// SPDX-License-Identifier: MIT
#include "cli/stat/cgroup_table.hpp"

#include "cli/common/table.hpp"
#include "cli/common/text.hpp"

#include <fmt/format.h>

#include <algorithm>

namespace perfattach::cli {
namespace {

// The cells of one cgroup on one CPU, or on all.
struct CgroupLine {
    std::string cpu;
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

std::string heading_of(const perf_set_event &event) {
    const std::string unit = unit_shown(event);
    return escaped(event.name) + (unit.empty() ? " " : fmt::format(" ({}) ", escaped(unit)));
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
            lines.front().counts.push_back(heading_of(event));
        }
    }
    for (const auto &[busy, cgroup] : busiest) {
        std::map<int, std::vector<std::string>> by_cpu;
        for (const StatRow &row : cgroup->rows) {
            if (row.count.state != PERF_SET_STATE_UNSUPPORTED) {
                by_cpu[row.count.cpu].push_back(cell(row));
            } else {
                left_out_.add(row);
            }
        }
        for (auto &[cpu, counts] : by_cpu) {
            lines.push_back(
                {cpu < 0 ? "" : fmt::format("CPU{}", cpu), std::move(counts), label_of(*cgroup)});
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
        line.counts.insert(line.counts.begin(), line.cpu);
        line.counts.push_back(line.cgroup);
        table.add(std::move(line.counts));
    }
    return title + table.take_text() + ending;
}

std::string CgroupTable::cell(const StatRow &row) {
    const auto marked = [&](const std::string &mark, const std::string &meaning) {
        marks_.emplace(mark, meaning);
        return mark;
    };
    if (!row.has_value()) {
        return (row.reason == PERFATTACH_REASON_IDLE ? marked("-", "did not run")
                                                     : marked("?", cause_of(row))) +
               " ";
    }
    if ((row.count.flags & PERF_SET_COUNT_PARTIAL) != 0) {
        return number_shown(row) + marked("+", "partial: " + cause_of(row));
    }
    if (row.count.state == PERF_SET_STATE_SCALED) {
        return number_shown(row) + marked("~", "scaled: it shared the counters");
    }
    const bool is_mixed = (row.count.flags & PERF_SET_COUNT_MIXED) != 0;
    return number_shown(row) + (is_mixed ? marked("*", "mixed: " + cause_of(row)) : " ");
}

std::string CgroupTable::legend() const {
    std::string text = "\n";
    for (const auto &[mark, meaning] : marks_) {
        text += paragraph(fmt::format(" {} ", mark), escaped(meaning));
    }
    return text + left_out_.text();
}

} // namespace perfattach::cli
