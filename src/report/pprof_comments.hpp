// SPDX-License-Identifier: MIT
#pragma once

#include "profile/builder.hpp"

#include <span>

// What a pprof file has no field for goes in its comments, as text for people.
namespace perfattach {

std::vector<std::string> pprof_comments(const Profile &profile);

// Recovers that from the comments of any release. The rest, and another program's, become notes.
void read_pprof_comments(std::span<const std::string_view> comments, ProfileBuilder &builder);

} // namespace perfattach
