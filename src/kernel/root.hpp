// SPDX-License-Identifier: MIT
#pragma once

#include "base/fd.hpp"

#include <string_view>

namespace perfattach {

enum class FinalSymlink { follow, refuse };

// Opens a regular file for reading, as a process with this root folder would find it. No symlink or
// ".." leads out of the root, and no FIFO or device is ever opened. Empty if that cannot be done.
Fd open_in_root(const Fd &root, std::string_view path,
                FinalSymlink final_symlink = FinalSymlink::follow);

} // namespace perfattach
