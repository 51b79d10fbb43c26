// SPDX-License-Identifier: MIT
#pragma once

#include "profile/profile.hpp"

#include <perfattach/count.h>

#include <span>

namespace perfattach {

// Events that took turns on the counters were sampled for only part of the time. Their ratios hold
// once each is scaled to all of it. Takes each event's times during the profile.
void scale_for_multiplexing(Profile &profile, std::span<const perf_set_count> times);

} // namespace perfattach
