// SPDX-License-Identifier: MIT
#pragma once

#include "unwind/registers.hpp"
#include "unwind/stack_copy.hpp"

namespace perfattach {

// Evaluates the DWARF that CFI uses for PLTs and realigned frames. Branches count as garbage, so
// it always ends.
Value evaluate(std::span<const Operation> operations, const Registers &registers,
               const StackCopy &stack);

} // namespace perfattach
