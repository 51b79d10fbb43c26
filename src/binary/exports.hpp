// SPDX-License-Identifier: MIT
#pragma once

#include "binary/elf_file.hpp"

#include <elf.h>

namespace perfattach {

// Returns the symbol that a 64-bit file defines and exports under this name. It reads only a few
// entries, so it is cheap enough to ask of every binary.
std::optional<Elf64_Sym> find_export(const ElfFile &file, const char *name);

// The same from the full symbol table, all of which it reads, with the names of the symbols that
// are large enough.
std::optional<Elf64_Sym> find_symbol(const ElfFile &file, std::string_view name,
                                     uint64_t least_size = 0);

} // namespace perfattach
