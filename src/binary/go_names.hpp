// SPDX-License-Identifier: MIT
#pragma once

#include "binary/elf_file.hpp"
#include "binary/naming.hpp"

namespace perfattach {

// Names the addresses that are in Go functions, from the runtime's own tables.
void name_go_functions(const ElfFile &file, bool source_lines, Naming &naming);

} // namespace perfattach
