// SPDX-License-Identifier: MIT
#pragma once

#include <string>
#include <string_view>

namespace perfattach {

// Returns the id or name that a container runtime put in the cgroup's path, made printable, or "".
// For nested containers, returns the innermost.
std::string container_id_in(std::string_view cgroup);

} // namespace perfattach
