// SPDX-License-Identifier: MIT
#pragma once

#include "profile/profile.hpp"

namespace perfattach {

// A pool's thread that starts or ends during a wall-clock profile has to run for that. It is idle
// all the same if it ran for under a millisecond, and one wait of it lasted nine tenths of the
// profile.
void mark_parked_threads(Profile &profile);

// `states` has perfattach_thread_state bits. Until now each thread must have all its time.
void keep_only(Profile &profile, uint32_t states, bool idle_threads);

} // namespace perfattach
