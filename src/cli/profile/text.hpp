// SPDX-License-Identifier: MIT
#pragma once

#include "cli/profile/view.hpp"

// A profile for people.
namespace perfattach::cli {

std::string percent(uint64_t part, uint64_t whole);
// The base name of its binary.
std::string_view file_name(const perfattach_frame &frame);
// Its name, or else its file and offset.
std::string function_name(const perfattach_frame &frame);
// The line below a table that has room for only `shown` rows, or "".
std::string more_rows(size_t rows, size_t shown);

// Such as "490 samples of cpu-clock in 10.00 s".
std::string samples_text(const ProfileView &profile);

// One line on what was sampled and how, then one for each kind of missing data, with its remedy.
std::vector<std::string> profile_summary(const ProfileView &profile, uint32_t stack_bytes);
// The same for a profile from a file, where it is too late for remedies.
std::vector<std::string> stored_summary(const ProfileView &profile);

} // namespace perfattach::cli
