// SPDX-License-Identifier: MIT
#pragma once

#include "binary/elf_file.hpp"

#include <set>

namespace perfattach {

// Where a file defines the functions of one name: static ones, each version, and compilers' clones.
struct Definitions {
    std::set<uint64_t> addresses;
    // One of them only chooses, at load time, the code that is then called.
    bool is_indirect = false;
};

Definitions find_definitions(const ElfFile &file, std::string_view name);

} // namespace perfattach
