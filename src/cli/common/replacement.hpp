// SPDX-License-Identifier: MIT
#pragma once

#include "base/fd.hpp"

#include <string>

namespace perfattach::cli {

// Gives the regular file at `path`, which is open as `file`, the contents of `contents`. On failure
// it sets errno, gives false, and leaves the old contents. Afterwards `file` is at the new end.
bool replace_contents(const std::string &path, Fd &file, const Fd &contents);

} // namespace perfattach::cli
