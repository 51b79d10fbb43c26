// SPDX-License-Identifier: MIT
#pragma once

#include "binary/elf_file.hpp"
#include "kernel/fs/rights.hpp"

#include <map>
#include <mutex>

namespace perfattach {

// Where a process's files are, and what it may read there. The directory may be empty.
struct TargetRoot {
    const Fd &root;
    const Rights &rights;
};

// A file found below a process's root or our own. It may be empty.
struct DebugFile {
    Fd fd;
    std::string path;
    // With no build id to compare, it belongs only if it has this CRC-32.
    std::optional<uint32_t> checksum;
};

// Many binaries can name one large file, so its checksum is remembered. Any thread may use it.
class Checksums {
public:
    bool is_right(const DebugFile &file);

private:
    std::mutex mutex_;
    std::map<std::array<uint64_t, 3>, uint32_t> known_;
};

// The separate debug file of the binary that lies at `path`, or those that may be it.
std::vector<DebugFile> find_debug_files(const ElfFile &binary, TargetRoot target_root,
                                        std::string_view path);

// The DWARF that dwz moved out of the file at `path`, to be shared with others.
DebugFile find_shared_dwarf(const ElfFile &file, TargetRoot target_root, std::string_view path);

// With its last slash.
std::string directory_of(std::string_view path);

} // namespace perfattach
