// SPDX-License-Identifier: MIT
#pragma once

#include "binary/elf_file.hpp"
#include "binary/naming.hpp"

namespace perfattach {

// Adds files, lines and inlined calls from a file's DWARF to the addresses that have a name but no
// line. `shared` is what dwz moved out of it, and may be false. It adds nothing that would take
// more than about `memory` bytes to read. Afterwards the files' libelf handles are of no other use.
void add_source_lines(const ElfFile &file, const ElfFile &shared, Naming &naming, size_t memory);

} // namespace perfattach
