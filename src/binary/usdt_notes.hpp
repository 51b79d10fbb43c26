// SPDX-License-Identifier: MIT
#pragma once

#include "binary/elf_file.hpp"

namespace perfattach {

// One site of a USDT probe, as <sys/sdt.h> records it. Its strings are not sanitized.
struct UsdtNote {
    std::string provider;
    std::string name;
    std::string arguments; // such as "-4@%edi 8@-16(%rbp)"
    uint64_t address;
    uint64_t semaphore; // the address of a counter that is nonzero while it is traced, or 0
};

std::vector<UsdtNote> read_usdt_notes(const ElfFile &file);

} // namespace perfattach
