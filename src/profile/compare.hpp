// SPDX-License-Identifier: MIT
#pragma once

#include "profile/profile.hpp"

namespace perfattach {

// The positions of a comparison's `other_values`.
enum : uint8_t { count_before, weight_before };

// Throws if they measure different things.
Profile compare_profiles(const Profile &before, const Profile &after);

} // namespace perfattach
