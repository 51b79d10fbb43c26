// SPDX-License-Identifier: MIT
#pragma once

// Finding the very bytes that a process ran. A path can lead to another file, an inode number is
// reused, and a file can be overwritten.

#include "kernel/fs/file_stamp.hpp"
#include "process/process_files.hpp"

namespace perfattach {

// The file that is behind an extent, as an O_PATH descriptor; or empty. `root` is the process's
// root directory, or one that it had.
Fd find_mapped_file(const Extent &extent, ProcessFiles &process, const Fd &root);

// Whether a file with this stamp has the contents that a region had at the time of a sample.
bool has_sampled_contents(const FileStamp &stamp, const Region &region, ProcessFiles &process,
                          uint64_t time);

// Large programs move their code onto anonymous huge pages, at the same address. If that is what a
// region holds around `address`, this gives the part of the file that it stands in for.
std::optional<Extent> find_origin(const Region &region, uint64_t address, ProcessFiles &process);

} // namespace perfattach
