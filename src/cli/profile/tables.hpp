// SPDX-License-Identifier: MIT
#pragma once

#include "cli/profile/tally.hpp"

// A profile's tables, for people.
namespace perfattach::cli {

inline constexpr size_t usual_rows = 25;

// Such as "12.50 ms", "1,024" or "64 bytes".
std::string amount_text(uint64_t amount, const perfattach_value_type &type);

// Sorts them: first those with the most of their own, of any event.
std::vector<Tally::Row> hottest_rows(const ProfileView &profile, std::vector<Tally::Row> rows);

// The first of those, as shares of `whole`. Where the profile has several events,
// each has a column, and a ratio to the first.
std::string tally_table(const ProfileView &profile, std::vector<Tally::Row> rows,
                        const Grouping &grouping, uint64_t whole, size_t most_rows);
// The same for a whole profile. Throws if no stack has what the grouping needs.
std::string grouped_table(const ProfileView &profile, const Grouping &grouping, size_t most_rows);
void require_known(const Tally &tally, const Grouping &grouping);

// The hottest functions or the waits, and then the labels.
std::string usual_tables(const ProfileView &profile, size_t most_rows);

} // namespace perfattach::cli
