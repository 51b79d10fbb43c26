// SPDX-License-Identifier: MIT
#pragma once

#include "binary/elf_file.hpp"
#include "kernel/fs/rights.hpp"

#include <map>
#include <mutex>

namespace perfattach {

// A process's root directory and file permissions. `root` may be an empty Fd.
struct TargetRoot {
    const Fd &root;
    const Rights &rights;
};

// A debug file below a process's root or our own. `fd` is empty if none was found.
struct DebugFile {
    Fd fd;
    std::string path;
    // The CRC-32 that the file must have. Set only if there is no build id to compare.
    std::optional<uint32_t> checksum;
};

// Caches debug files' checksums, as many binaries can link to one large file. Thread-safe.
class Checksums {
public:
    bool matches(const DebugFile &file);

private:
    std::mutex mutex_;
    std::map<std::array<uint64_t, 3>, uint32_t> known_;
};

// Returns the separate debug file of the binary at `path`, or candidates to verify by checksum.
std::vector<DebugFile> find_debug_files(const ElfFile &binary, TargetRoot target_root,
                                        std::string_view path);

// Finds the shared file into which dwz moved DWARF from the file at `path`.
DebugFile find_shared_dwarf(const ElfFile &file, TargetRoot target_root, std::string_view path);

// The result includes the trailing slash.
std::string directory_of(std::string_view path);

} // namespace perfattach
