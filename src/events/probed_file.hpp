// SPDX-License-Identifier: MIT
#pragma once

#include "base/error.hpp"
#include "kernel/fs/file_stamp.hpp"
#include "kernel/fs/rights.hpp"

#include <atomic>
#include <functional>

namespace perfattach {

class Binary;

// The file of a uprobe. The path may later name another file, where the probe's offset could be in
// the middle of an instruction, so the kernel gets a procfs link to the opened file instead.
class ProbedFile {
public:
    // Both throw unless it is a regular file. `file` is O_PATH.
    explicit ProbedFile(const std::string &path);
    ProbedFile(Fd file, std::string path);

    const std::string &path() const { return path_; }
    const std::string &link() const { return link_; }

    // Throws unless it is an ELF file. The callback runs on another thread, with file descriptors
    // of its own. Debug files are looked for below `root`.
    void read(const std::function<void(const Binary &)> &visit, const std::string &root = "/",
              const Rights &rights = Rights::all()) const;

    // Copying over a file keeps its inode, so the kernel keeps the probe. Does not allocate.
    bool was_overwritten() const;
    void note_write() { is_written_ = true; }
    Error overwritten() const;

private:
    std::string path_;
    Fd file_; // O_PATH, which can be closed without dropping the host's locks on the file
    std::string link_;
    FileStamp stamp_;
    std::atomic<bool> is_written_ = false;
};

} // namespace perfattach
