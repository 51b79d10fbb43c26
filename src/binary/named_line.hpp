// SPDX-License-Identifier: MIT
#pragma once

#include "base/shared_text.hpp"

#include <cstdint>

namespace perfattach {

// A SourceLine that has been made printable.
struct NamedLine {
    SharedText function;
    SharedText source_file;
    uint32_t number = 0;
    uint32_t start_number = 0;
};

} // namespace perfattach
