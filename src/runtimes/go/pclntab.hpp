// SPDX-License-Identifier: MIT
#pragma once

#include "binary/elf_file.hpp"

namespace perfattach {

// Where the tables of the Go runtime's pclntab lie in a file. Stripping leaves them, as the runtime
// needs them for its own tracebacks.
struct GoLayout {
    int version; // the release that brought this format: 16, 18 or 20
    uint8_t instruction_unit;
    uint64_t function_count;

    // Offsets in the file.
    uint64_t names;
    uint64_t units;
    uint64_t files;
    uint64_t values;
    uint64_t functions;

    // The addresses that offsets to code and to function data count from. Go 1.16 has addresses in
    // place of such offsets, so these are 0.
    uint64_t text;
    std::optional<uint64_t> function_data; // found only with `for_inlining`
};

bool is_go(const ElfFile &file);

std::optional<GoLayout> find_go_layout(const ElfFile &file, bool for_inlining);

} // namespace perfattach
