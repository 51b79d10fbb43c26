// SPDX-License-Identifier: MIT
#pragma once

#include <string>

namespace perfattach {

// Demangles a C++ or Rust name, without parameters or hash. Other names are returned unchanged, as
// are those that would take too long or grow too large.
std::string demangle(const std::string &name);

} // namespace perfattach
