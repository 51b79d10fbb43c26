// SPDX-License-Identifier: MIT
#pragma once

// Finding files as another process would. No symlink or ".." leads out of its root directory.

#include "kernel/fs/rights.hpp"

#include <string_view>

namespace perfattach {

enum class FinalSymlink { follow, refuse };

// Returns an O_PATH file descriptor, as really opening a FIFO or device has side effects. Returns
// an empty Fd if the path does not exist, or `rights` may not search a directory on it.
Fd find_in_root(const Fd &root, std::string_view path, const Rights &rights,
                FinalSymlink final_symlink = FinalSymlink::follow);

// Opens `found` for reading. Returns an empty Fd unless it is a regular file that `rights` may
// read.
Fd open_found(const Fd &found, const Rights &rights);

inline Fd open_in_root(const Fd &root, std::string_view path, const Rights &rights,
                       FinalSymlink final_symlink = FinalSymlink::follow) {
    return open_found(find_in_root(root, path, rights, final_symlink), rights);
}

} // namespace perfattach
