// SPDX-License-Identifier: MIT
#pragma once

#include "base/fd.hpp"

#include <cstdint>
#include <optional>

namespace perfattach {

// A file's identity, and the attributes that a write changes. All 0 if fstat fails.
struct FileStamp {
    uint64_t device = 0;
    uint64_t inode = 0;
    uint64_t size = 0;
    uint64_t links = 0;
    int64_t written = 0; // in nanoseconds since the epoch; the file's owner can set it
    int64_t changed = 0; // the same; any write, rename, link or chmod sets it

    static FileStamp of(const Fd &file);

    // Whether the contents are the same as at `earlier`. Deleting or replacing a file changes its
    // ctime and link count, but not its contents.
    bool has_contents_of(const FileStamp &earlier) const {
        return size == earlier.size && written == earlier.written &&
               (changed == earlier.changed || links != earlier.links);
    }
};

// Returns the creation time in nanoseconds since the epoch, or nullopt if it is not recorded.
std::optional<int64_t> birth_time(const Fd &file);

// The range of monotonic times that a file timestamp can stand for. File systems round timestamps
// down, usually to the kernel's tick.
struct FileTime {
    explicit FileTime(int64_t file_time);

    // If so, another machine's clock set the timestamp, and the range is meaningless.
    bool is_in_future = false;
    int64_t earliest;
    int64_t latest;
};

} // namespace perfattach
