// SPDX-License-Identifier: MIT
#include "cli/profile/tables.hpp"

#include "cli/common/table.hpp"
#include "cli/common/text.hpp"
#include "cli/profile/labels_text.hpp"
#include "cli/profile/text.hpp"
#include "cli/profile/wall_text.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

namespace perfattach::cli {
namespace {

bool is_time(const perfattach_value_type &type) {
    return std::string_view(type.unit) == "ns";
}

double in_shown_unit(uint64_t amount, const perfattach_value_type &type) {
    return static_cast<double>(amount) / (is_time(type) ? 1e6 : 1);
}

// With two significant digits at least.
std::string ratio_text(double ratio) {
    const int decimals = ratio > 0 ? 1 - static_cast<int>(std::floor(std::log10(ratio))) : 0;
    return with_commas(ratio, std::max(decimals, 2));
}

// The columns of a profile with several events.
class EventColumns {
public:
    explicit EventColumns(const ProfileView &profile)
        : types_(profile.value_types()), first_(profile.first_other_value() - 1),
          end_(types_.size() > first_ + 1 ? types_.size() : first_),
          has_ratios_(profile.info().reported != 0) {}

    void add_headings(std::vector<std::string> &cells) const {
        const auto short_name = [](const perfattach_value_type &type) {
            return is_time(type) ? "ms" : type.name;
        };
        for (size_t i = first_; i < end_; i++) {
            cells.emplace_back(types_[i].name);
        }
        for (size_t i = first_ + 1; i < end_ && has_ratios_; i++) {
            cells.push_back(fmt::format(
                "{}/{}", is_time(types_[first_]) ? types_[i].name : short_name(types_[i]),
                short_name(types_[first_])));
        }
    }

    void add_values(const std::vector<uint64_t> &values, std::vector<std::string> &cells) const {
        for (size_t i = first_; i < end_; i++) {
            cells.push_back(amount_text(values[i], types_[i]));
        }
        for (size_t i = first_ + 1; i < end_ && has_ratios_; i++) {
            cells.push_back(values[first_] == 0
                                ? "-"
                                : ratio_text(in_shown_unit(values[i], types_[i]) /
                                             in_shown_unit(values[first_], types_[first_])));
        }
    }

    // So that a function with much of any event is shown.
    double largest_share(const std::vector<uint64_t> &values) const {
        double largest = 0;
        for (size_t i = first_; i < end_; i++) {
            largest =
                std::max(largest, static_cast<double>(values[i]) /
                                      static_cast<double>(std::max<uint64_t>(types_[i].total, 1)));
        }
        return largest;
    }

private:
    const std::vector<perfattach_value_type> &types_;
    size_t first_;
    size_t end_;
    bool has_ratios_; // values that were not sampled, such as a heap's, are no events
};

const char *place_heading(Grouping::By by) {
    switch (by) {
    case Grouping::By::function:
        return "File";
    case Grouping::By::line:
        return "Function";
    case Grouping::By::process:
        return "PID";
    case Grouping::By::thread:
        return "TID";
    default:
        return "Container";
    }
}

} // namespace

std::string amount_text(uint64_t amount, const perfattach_value_type &type) {
    if (is_time(type)) {
        return with_commas(in_shown_unit(amount, type), 1) + " ms";
    }
    return with_commas(amount) + (*type.unit != '\0' ? " " : "") + type.unit;
}

std::vector<Tally::Row> hottest_rows(const ProfileView &profile, std::vector<Tally::Row> rows) {
    const EventColumns events(profile);
    const size_t main = profile.main_value();
    std::ranges::sort(rows, [&](const Tally::Row &a, const Tally::Row &b) {
        return std::tuple(events.largest_share(b.self), b.self[main], b.total[main],
                          std::string_view(a.name)) < std::tuple(events.largest_share(a.self),
                                                                 a.self[main], a.total[main],
                                                                 std::string_view(b.name));
    });
    return rows;
}

std::string tally_table(const ProfileView &profile, std::vector<Tally::Row> rows,
                        const Grouping &grouping, uint64_t whole, size_t most_rows) {
    if (rows.empty()) {
        return "";
    }
    const EventColumns events(profile);
    const size_t main = profile.main_value();
    rows = hottest_rows(profile, std::move(rows));
    const std::span shown = std::span(rows).first(std::min(rows.size(), most_rows));
    const bool has_places =
        std::ranges::any_of(shown, [](const Tally::Row &row) { return !row.place.empty(); });
    const bool has_totals = grouping.is_of_frames();
    // Without a second share, there is room for the amount.
    const bool has_amounts =
        !has_totals && profile.value_types().size() == profile.first_other_value();
    const perfattach_value_type &type = profile.value_types()[main];

    std::vector<std::string> cells{has_totals ? "Self" : "Share", has_totals    ? "Total"
                                                                  : has_amounts ? type.name
                                                                                : ""};
    events.add_headings(cells);
    std::vector<Table::Column> columns(cells.size(), {Table::Column::right});
    columns.resize(columns.size() + 2);
    Table table(columns);
    cells.insert(cells.end(), {has_places ? place_heading(grouping.by) : "", grouping.heading()});
    table.add(cells);
    for (const Tally::Row &row : shown) {
        cells = {percent(row.self[main], whole), has_totals    ? percent(row.total[main], whole)
                                                 : has_amounts ? amount_text(row.self[main], type)
                                                               : ""};
        events.add_values(row.self, cells);
        cells.insert(cells.end(), {row.place, row.name});
        table.add(cells);
    }
    return table.take_text() + more_rows(rows.size(), most_rows);
}

void require_known(const Tally &tally, const Grouping &grouping) {
    using By = Grouping::By;
    if (tally.rows.empty() || grouping.by == By::function ||
        std::ranges::any_of(tally.rows, &Tally::Row::is_known)) {
        return;
    }
    throw Failure(grouping.by == By::label ? "no stack has the label " + in_quotes(grouping.label)
                  : grouping.by == By::line
                      ? "no frame has a line; profile with --lines, and write pprof"
                      : fmt::format("the profile does not say which {} a sample is of; "
                                    "one in pprof from 'perfattach profile' does",
                                    lower(grouping.heading())));
}

std::string grouped_table(const ProfileView &profile, const Grouping &grouping, size_t most_rows) {
    Tally tally(profile, grouping);
    require_known(tally, grouping);
    return tally_table(profile, std::move(tally.rows), grouping,
                       profile.value_types()[profile.main_value()].total, most_rows);
}

std::string usual_tables(const ProfileView &profile, size_t most_rows) {
    return (profile.is_wall() ? wall_clock_tables(profile)
                              : grouped_table(profile, {}, most_rows)) +
           hottest_labels(profile);
}

} // namespace perfattach::cli
