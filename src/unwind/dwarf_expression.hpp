// SPDX-License-Identifier: MIT
#pragma once

#include "unwind/registers.hpp"
#include "unwind/stack_copy.hpp"

namespace perfattach {

// Appends an expression's operations. If it is truncated, or has an operation that evaluate() does
// not support, it evaluates to State::garbage.
void decode_expression(std::span<const uint8_t> bytes, std::vector<Operation> &operations);

// Evaluates the DWARF expressions that CFI uses for PLTs and realigned frames. Branches yield
// State::garbage, so evaluation always ends.
Value evaluate(std::span<const Operation> operations, const Registers &registers,
               const StackCopy &stack);

} // namespace perfattach
