// SPDX-License-Identifier: MIT
#pragma once

#include "cli/profile/view.hpp"

// A profile for people.
namespace perfattach::cli {

// The functions with the most samples of their own.
std::string hottest_functions(const ProfileView &profile);

// One line on what was sampled and how, then one for each kind of missing data, with its remedy.
std::vector<std::string> profile_summary(const ProfileView &profile, uint32_t stack_bytes);

} // namespace perfattach::cli
