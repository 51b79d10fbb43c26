// SPDX-License-Identifier: MIT
#pragma once

#include "base/shared_text.hpp"

#include <cstdint>
#include <string>
#include <vector>

namespace perfattach {

struct SourceLine {
    SharedText function; // demangled
    SharedText source_file;
    uint32_t number = 0;
    uint32_t start_number = 0; // of the line on which the function begins, if that is known
};

// The symbol at an address. Its strings come from an untrusted file, and are not sanitized.
struct Symbol {
    std::vector<SourceLine> lines; // the innermost inlined one first; none if it has no name
    uint64_t offset = 0;           // from the start of its function, named or not; or 0
};

} // namespace perfattach
