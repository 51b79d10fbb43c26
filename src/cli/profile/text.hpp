// SPDX-License-Identifier: MIT
#pragma once

#include "cli/profile/view.hpp"

// A profile for people.
namespace perfattach::cli {

std::string percent(uint64_t part, uint64_t whole);
// Its name, or else its file and offset.
std::string function_name(const perfattach_frame &frame);
// The line below a table that has room for only `shown` rows, or "".
std::string more_rows(size_t rows, size_t shown);

// The running functions with the most samples of their own, as shares of `whole`.
std::string hottest_functions(const ProfileView &profile, uint64_t whole, size_t most_rows);

// One line on what was sampled and how, then one for each kind of missing data, with its remedy.
std::vector<std::string> profile_summary(const ProfileView &profile, uint32_t stack_bytes);

} // namespace perfattach::cli
