// SPDX-License-Identifier: MIT
#pragma once

#include "base/fd.hpp"
#include "binary/symbol.hpp"

#include <span>

namespace perfattach {

// Sets each unnamed symbol's offset from the start of its function, according to CFI, so that a
// stripped function is still one frame.
void find_function_starts(const Fd &fd, std::span<const uint64_t> addresses,
                          std::span<Symbol> symbols, size_t memory);

} // namespace perfattach
