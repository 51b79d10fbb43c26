// SPDX-License-Identifier: MIT
#pragma once

#include <string>

namespace perfattach {

// A C++ or Rust name as its source spells it, without parameters or hash. Any other name, and one
// that would take too long or grow too large, comes back as it is.
std::string demangle(const std::string &name);

} // namespace perfattach
