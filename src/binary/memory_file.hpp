// SPDX-License-Identifier: MIT
#pragma once

#include "base/fd.hpp"
#include "binary/elf_file.hpp"

// ELF images that are not files, copied into anonymous ones. They are empty on any failure.
namespace perfattach {

// The calling process's.
Fd copy_vdso();

// The symbols that a stripped file may carry in .gnu_debugdata, as an ELF file in xz format.
Fd inflate_mini_debug_info(const ElfFile &file, size_t memory);

} // namespace perfattach
