// SPDX-License-Identifier: MIT
#pragma once

// Finds the exact bytes that a process ran. A path can lead to another file, an inode number can be
// reused, and a file can be overwritten.

#include "kernel/fs/file_stamp.hpp"
#include "process/process_files.hpp"

namespace perfattach {

// Returns an O_PATH file descriptor for the extent's file, or an empty Fd. `root` is the process's
// current or former root directory.
Fd find_mapped_file(const Extent &extent, ProcessFiles &process, const Fd &root);

// Whether a file with this stamp has the contents that a region had at the time of a sample.
bool has_sampled_contents(const FileStamp &stamp, const Region &region, ProcessFiles &process,
                          uint64_t time);

// Large programs move their code onto anonymous huge pages, at the same address. If the region
// holds such a copy around `address`, returns the part of the file that was copied.
std::optional<Extent> find_origin(const Region &region, uint64_t address, ProcessFiles &process);

} // namespace perfattach
