// SPDX-License-Identifier: MIT
#pragma once

#include "base/fd.hpp"

#include <string>

namespace perfattach::cli {

// Replaces the contents of the regular file at `path`, which is open as `file`, with `contents`. On
// failure, sets errno, returns false and keeps the old contents. On success, the offset of `file`
// is at the new end.
bool replace_contents(const std::string &path, Fd &file, const Fd &contents);

} // namespace perfattach::cli
