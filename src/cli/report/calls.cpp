// SPDX-License-Identifier: MIT
#include "cli/report/calls.hpp"

#include "cli/common/table.hpp"
#include "cli/common/text.hpp"
#include "cli/profile/tables.hpp"
#include "cli/profile/text.hpp"

#include <fmt/format.h>

#include <algorithm>

namespace perfattach::cli {
namespace {

Tally::Row find_function(const ProfileView &profile, std::string_view wanted) {
    const Tally functions(profile, {.by_name_only = true});
    std::vector<std::string> names;
    std::vector<std::string> matches;
    const Tally::Row *match = nullptr;
    for (const Tally::Row &row : functions.rows) {
        if (row.name == wanted) {
            return row;
        }
        if (names.emplace_back(row.name).find(wanted) != std::string::npos) {
            matches.push_back(in_quotes(row.name));
            match = &row;
        }
    }
    if (!match) {
        throw Failure("no sample has the function " + in_quotes(wanted) +
                      escaped(suggest(wanted, names)));
    }
    if (constexpr size_t most_shown = 5; matches.size() > 1) {
        throw Failure(fmt::format(
            "{} is part of {} functions' names, such as {}", in_quotes(wanted), matches.size(),
            join(std::span(matches).first(std::min(matches.size(), most_shown)), ", ")));
    }
    return *match;
}

// In a recursion, the caller is that of the outermost call, and the callee that of the innermost.
// So each sample is in one row, and the shares add up.
Tally tally_calls(const ProfileView &profile, const std::string &function, Calls calls) {
    Tally tally;
    for (uint32_t stack = 0; stack < profile.stacks().size(); stack++) {
        std::vector<Part> parts = parts_of(profile, stack, {});
        if (calls == Calls::callers) {
            std::ranges::reverse(parts);
        }
        const auto at = std::ranges::find(parts, function, &Part::name);
        if (at != parts.end()) {
            tally.add({at != parts.begin()
                           ? at[-1]
                           : Part{calls == Calls::callers ? "[no caller]" : "[self]"}},
                      profile.values(stack));
        }
    }
    return tally;
}

} // namespace

std::string calls_table(const ProfileView &profile, const std::string &function, Calls calls,
                        size_t most_rows) {
    const size_t main = profile.main_value();
    const perfattach_value_type &type = profile.value_types()[main];
    const Tally::Row found = find_function(profile, trim(function));
    std::vector<Tally::Row> rows = tally_calls(profile, found.name, calls).rows;
    std::ranges::sort(rows, [&](const Tally::Row &a, const Tally::Row &b) {
        return std::tie(b.self[main], a.name) < std::tie(a.self[main], b.name);
    });
    const bool has_files =
        std::ranges::any_of(rows, [](const Tally::Row &row) { return !row.place.empty(); });
    Table table({{Table::Column::right}, {Table::Column::right}, {}, {}});
    table.add({"Share", type.name, has_files ? "File" : "",
               calls == Calls::callers ? "Caller" : "Callee"});
    for (const Tally::Row &row : std::span(rows).first(std::min(rows.size(), most_rows))) {
        table.add({percent(row.self[main], found.total[main]), amount_text(row.self[main], type),
                   row.place, row.name});
    }
    return fmt::format("{} of {}, which is in {} of the profile:\n{}{}",
                       calls == Calls::callers ? "Callers" : "Callees", escaped(found.name),
                       percent(found.total[main], type.total), table.take_text(),
                       more_rows(rows.size(), most_rows));
}

} // namespace perfattach::cli
