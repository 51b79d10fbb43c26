// SPDX-License-Identifier: MIT
#pragma once

#include <string>
#include <string_view>

namespace perfattach {

// The id or name that a container's runtime put in its cgroup's path, or "". Where containers nest,
// the innermost is meant. It is printable.
std::string container_id_in(std::string_view cgroup);

} // namespace perfattach
