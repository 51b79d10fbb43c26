// SPDX-License-Identifier: MIT
#pragma once

#include "base/fd.hpp"
#include "binary/symbol.hpp"

#include <span>

namespace perfattach {

// Gives each symbol that has no name its offset from the start of its function, as CFI has it. So a
// stripped function is still one frame.
void find_function_starts(const Fd &fd, std::span<const uint64_t> addresses,
                          std::span<Symbol> symbols, size_t memory);

} // namespace perfattach
