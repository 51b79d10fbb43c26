// SPDX-License-Identifier: MIT
#pragma once

#include "profile/profile.hpp"

#include <span>

// Merging and comparing. Both throw if the profiles measure different things.
namespace perfattach {

Profile merge_profiles(std::span<const Profile *const> profiles);

// The positions of a comparison's `other_values`.
enum : uint8_t { count_before, weight_before };
Profile compare_profiles(const Profile &before, const Profile &after);

} // namespace perfattach
