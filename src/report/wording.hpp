// SPDX-License-Identifier: MIT
#pragma once

#include "profile/profile.hpp"

#include <string_view>

// Text that all the formats share.
namespace perfattach {

// Shown in place of a cut stack's missing callers.
inline constexpr std::string_view cut_marker = "[truncated]";

// Shown for a stack that has no frames, or none of the user's where it should.
inline constexpr std::string_view no_stack_marker = "[no stack]";

inline bool is_weighted(const Profile &profile) {
    return (profile.flags & PERFATTACH_PROFILE_WEIGHTED) != 0;
}

inline constexpr std::array<std::string_view, state_count> state_names{"running", "runnable",
                                                                       "blocked"};

// Such as "cut_by_copy".
std::string_view end_name(perfattach_stack_end end);

// A location's frame names, the innermost first. An unnamed frame is shown as "libc.so.6+0x271d0",
// with the offset of its function's start if that is known.
std::vector<std::string> frame_names(const Profile &profile, const Profile::Location &location);

// Such as "490 samples of cpu-clock in 10.00 s".
std::string headline(const Profile &profile);

// The source, and whatever is missing from the profile: a few words each.
std::vector<std::string> summary_facts(const Profile &profile);

// The notes' messages, made printable.
std::vector<std::string> note_texts(const Profile &profile);

} // namespace perfattach
