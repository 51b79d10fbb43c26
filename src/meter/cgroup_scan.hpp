// SPDX-License-Identifier: MIT
// Finding the cgroups that a meter is to watch, and getting them slots.
#pragma once

#include "meter/backend.hpp"

namespace perfattach {

// Places the cgroups that the caller named, which come after their ancestors.
void place_named(MeterBackend &backend, std::span<const Cgroup> cgroups);

// Places what it can of all that is below a root, and gives the number that found no place.
size_t place_descendants(MeterBackend &backend, const Cgroup &root, bool is_late);

} // namespace perfattach
