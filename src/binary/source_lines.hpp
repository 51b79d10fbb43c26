// SPDX-License-Identifier: MIT
#pragma once

#include "binary/elf_file.hpp"
#include "binary/naming.hpp"

#include <functional>

namespace perfattach {

// Opens a .dwo file by the path that its unit gives, which may be relative; or for "" the binary's
// .dwp. Empty if there is none.
using OpenSplitFile = std::function<Fd(std::string_view path)>;

// Adds files, lines and inlined calls from a file's DWARF to the addresses that have a name but no
// line. `shared` is what dwz moved out of it, and may be false. Compressed DWARF that would take
// more than `memory` bytes is left out.
void add_source_lines(const ElfFile &file, const ElfFile &shared, const OpenSplitFile &open_split,
                      Naming &naming, size_t memory);

} // namespace perfattach
