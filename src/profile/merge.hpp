// SPDX-License-Identifier: MIT
#pragma once

#include "profile/profile.hpp"

#include <span>

namespace perfattach {

// Throws if they measure different things.
Profile merge_profiles(std::span<const Profile *const> profiles);

} // namespace perfattach
