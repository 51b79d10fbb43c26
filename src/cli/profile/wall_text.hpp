// SPDX-License-Identifier: MIT
#pragma once

#include "cli/profile/view.hpp"

#include <string>

namespace perfattach::cli {

// A wall-clock profile for people: the time in each state, where threads waited, and what ran.
// Threads that never ran are listed apart, and are in no share.
std::string wall_clock_tables(const ProfileView &profile);

} // namespace perfattach::cli
