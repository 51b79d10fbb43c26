// SPDX-License-Identifier: MIT
#pragma once

#include "binary/elf_file.hpp"
#include "binary/naming.hpp"

namespace perfattach {

// Both name only what has no name yet.

// The type is SHT_SYMTAB or SHT_DYNSYM.
void name_from_symbols(const ElfFile &file, uint32_t type, Naming &naming);

// Names the stubs that call into other libraries, as "function@plt".
void name_plt_stubs(const ElfFile &file, Naming &naming);

} // namespace perfattach
