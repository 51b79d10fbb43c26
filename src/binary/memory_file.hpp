// SPDX-License-Identifier: MIT
#pragma once

#include "base/fd.hpp"
#include "binary/elf_file.hpp"

// ELF images that are not files, copied into anonymous ones. They are empty on any failure.
namespace perfattach {

// The calling process's.
Fd copy_vdso();

// A library that is stored whole inside another file, as in an APK or a JAR, and is mapped from
// there. `offset` is that of its code, and becomes that of its start.
Fd copy_embedded(const Fd &archive, uint64_t &offset, size_t memory);

// The symbols that a stripped file may carry in .gnu_debugdata, as an ELF file in xz format.
Fd inflate_mini_debug_info(const ElfFile &file, size_t memory);

} // namespace perfattach
