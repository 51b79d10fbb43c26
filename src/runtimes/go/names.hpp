// SPDX-License-Identifier: MIT
#pragma once

#include "binary/elf_file.hpp"
#include "binary/naming.hpp"

namespace perfattach {

// Names the addresses that are in Go functions, from the runtime's own tables.
void name_go_functions(const ElfFile &file, bool source_lines, Naming &naming);

// False for C code in a Go program, unless the program's tables cannot be read.
bool may_be_go_code(const ElfFile &file, uint64_t address);

} // namespace perfattach
