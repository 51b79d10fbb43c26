// SPDX-License-Identifier: MIT
#pragma once

#include "unwind/registers.hpp"
#include "unwind/stack_copy.hpp"

namespace perfattach {

// Appends an expression's operations. If it is cut short, or has one that evaluate() does not
// know, what is appended evaluates to garbage.
void decode_expression(std::span<const uint8_t> bytes, std::vector<Operation> &operations);

// Evaluates the DWARF that CFI uses for PLTs and realigned frames. Branches count as garbage, so
// it always ends.
Value evaluate(std::span<const Operation> operations, const Registers &registers,
               const StackCopy &stack);

} // namespace perfattach
