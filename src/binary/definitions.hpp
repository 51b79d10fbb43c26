// SPDX-License-Identifier: MIT
#pragma once

#include "binary/elf_file.hpp"

#include <set>

namespace perfattach {

// The addresses of all functions with one name: static ones, each symbol version, and clones.
struct Definitions {
    std::set<uint64_t> addresses;
    // One of them is an IFUNC resolver, which only selects the implementation at load time.
    bool is_indirect = false;
};

Definitions find_definitions(const ElfFile &file, std::string_view name);

} // namespace perfattach
