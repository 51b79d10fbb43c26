// SPDX-License-Identifier: MIT
#pragma once

#include "binary/elf_file.hpp"
#include "binary/naming.hpp"

#include <functional>

namespace perfattach {

// Opens a .dwo file by the path in its unit, which may be relative, or the binary's .dwp if the
// path is "". Returns an empty Fd if there is no such file.
using OpenSplitFile = std::function<Fd(std::string_view path)>;

// Adds files, lines and inlined calls from a file's DWARF to the addresses that have a name but no
// line. `shared` is dwz's file, and may be empty. Compressed DWARF that would take more than
// `memory` bytes is skipped.
void add_source_lines(const ElfFile &file, const ElfFile &shared, const OpenSplitFile &open_split,
                      Naming &naming, size_t memory);

} // namespace perfattach
