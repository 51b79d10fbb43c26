// SPDX-License-Identifier: MIT
#pragma once

#include "report/call_paths.hpp"

namespace perfattach {

// In a differential flame graph, a path's state says which profile its value is of.
inline constexpr ThreadState side_after = state_running;
inline constexpr ThreadState side_before = state_runnable;

// What the values of each profile are scaled to add up to.
inline constexpr uint64_t side_total = 1'000'000'000;

inline double percent_of_side(uint64_t value) {
    return 100 * static_cast<double>(value) / side_total;
}

// Makes sorted paths of bare names into those of a comparison's flame graph. Each becomes one path
// for each profile, scaled to the same total, and each frame gets the class of its change.
void mark_changes(const Profile &comparison, CallPaths &merged);

bool knows_noise(const Profile &comparison);

// Such as "2.00 s before, 1.00 s after (-50.0%)".
std::string change_of_total(const Profile &comparison);

} // namespace perfattach
