// SPDX-License-Identifier: MIT
#pragma once

#include "base/fd.hpp"

#include <cstdint>
#include <optional>

namespace perfattach {

// Which file it is, and what changes when it is written. All 0 if that cannot be found.
struct FileStamp {
    uint64_t device = 0;
    uint64_t inode = 0;
    uint64_t size = 0;
    uint64_t links = 0;
    int64_t written = 0; // in nanoseconds since the epoch; the file's owner can set it
    int64_t changed = 0; // the same; any write, rename, link or chmod sets it

    static FileStamp of(const Fd &file);

    // Whether a later stamp shows the same contents. Deleting or replacing a file changes only its
    // links.
    bool has_contents_of(const FileStamp &earlier) const {
        return size == earlier.size && written == earlier.written &&
               (changed == earlier.changed || links != earlier.links);
    }
};

// When the file was made, in nanoseconds since the epoch. Not all file systems know.
std::optional<int64_t> birth_time(const Fd &file);

// When something happened that a file system gave this time, on the monotonic clock. Such times
// are rounded down, as a rule to the kernel's tick.
struct FileTime {
    explicit FileTime(int64_t file_time);

    // Another machine's clock has set it, so it says nothing.
    bool is_in_future = false;
    int64_t earliest;
    int64_t latest;
};

} // namespace perfattach
