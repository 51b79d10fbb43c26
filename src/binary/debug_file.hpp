// SPDX-License-Identifier: MIT
#pragma once

#include "base/fd.hpp"
#include "binary/elf_file.hpp"

#include <string>
#include <string_view>

namespace perfattach {

// A file found below a process's root or our own, and shown to belong. It may be empty.
struct DebugFile {
    Fd fd;
    std::string path;
};

// The separate debug file of the binary that lies at `path` below `root`.
DebugFile find_debug_file(const ElfFile &binary, const Fd &root, std::string_view path);

// The DWARF that dwz moved out of the file at `path`, to be shared with others.
DebugFile find_shared_dwarf(const ElfFile &file, const Fd &root, std::string_view path);

} // namespace perfattach
