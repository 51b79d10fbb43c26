// SPDX-License-Identifier: MIT
#pragma once

#include "profile/profile.hpp"

#include <string_view>

// What all the formats say in the same words.
namespace perfattach {

// Stands where a cut stack's missing callers would be.
inline constexpr std::string_view cut_marker = "[truncated]";

inline bool is_weighted(const Profile &profile) {
    return (profile.flags & PERFATTACH_PROFILE_WEIGHTED) != 0;
}

// Such as "cut_by_copy".
std::string_view end_name(perfattach_stack_end end);

// A location's frames, the innermost first. With no name, that is one such as "libc.so.6+0x271d0",
// by the start of its function where that is known.
std::vector<std::string> frame_names(const Profile &profile, const Profile::Location &location);

// Such as "490 samples of cpu-clock in 10.00 s".
std::string headline(const Profile &profile);

// The source, and whatever is missing from the profile: a few words each.
std::vector<std::string> accounts(const Profile &profile);

// The notes' messages, made printable.
std::vector<std::string> note_texts(const Profile &profile);

} // namespace perfattach
