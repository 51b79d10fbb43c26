// SPDX-License-Identifier: MIT
#pragma once

#include "base/fd.hpp"
#include "binary/elf_file.hpp"

// Copies ELF images that are not files into memfds. Each returns an empty Fd on failure.
namespace perfattach {

// Copies the calling process's vDSO.
Fd copy_vdso();

// Copies a library that is stored uncompressed inside another file, as in an APK or a JAR, and is
// mapped from there. `offset` is the offset of its code on entry, and of its start on return.
Fd copy_embedded(const Fd &archive, uint64_t &offset, size_t memory);

// Inflates .gnu_debugdata, an xz-compressed ELF file with the symbols of a stripped binary.
Fd inflate_mini_debug_info(const ElfFile &file, size_t memory);

} // namespace perfattach
