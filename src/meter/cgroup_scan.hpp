// SPDX-License-Identifier: MIT
// Finds the cgroups that a meter watches, and assigns their slots.
#pragma once

#include "meter/backend.hpp"

namespace perfattach {

// Assigns slots to the cgroups that the caller named. Ancestors must come first.
void place_named(MeterBackend &backend, std::span<const Cgroup> cgroups);

// Assigns slots to the descendants of `root`, and returns how many got none.
size_t place_descendants(MeterBackend &backend, const Cgroup &root, bool is_late);

} // namespace perfattach
