// SPDX-License-Identifier: MIT
#pragma once

// Finding files as another process would. No symlink or ".." leads out of its root directory.

#include "kernel/fs/rights.hpp"

#include <string_view>

namespace perfattach {

enum class FinalSymlink { follow, refuse };

// An O_PATH descriptor, which opens nothing: for a FIFO or device that would have effects. Empty if
// the path leads nowhere, or through a directory that these rights may not search.
Fd find_in_root(const Fd &root, std::string_view path, const Rights &rights,
                FinalSymlink final_symlink = FinalSymlink::follow);

// Opens what was found for reading. Empty unless it is a regular file that these rights may read.
Fd open_found(const Fd &found, const Rights &rights);

inline Fd open_in_root(const Fd &root, std::string_view path, const Rights &rights,
                       FinalSymlink final_symlink = FinalSymlink::follow) {
    return open_found(find_in_root(root, path, rights, final_symlink), rights);
}

} // namespace perfattach
