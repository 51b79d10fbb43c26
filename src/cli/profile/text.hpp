// SPDX-License-Identifier: MIT
#pragma once

#include "cli/profile/view.hpp"

// A profile for people.
namespace perfattach::cli {

// The functions with the most samples of their own.
std::string hottest_functions(const ProfileView &profile);

// What was sampled and how, and then whatever is missing, with its remedy: a line each.
std::vector<std::string> profile_accounts(const ProfileView &profile, uint32_t stack_bytes);

} // namespace perfattach::cli
