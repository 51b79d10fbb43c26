// SPDX-License-Identifier: MIT
#pragma once

#include "unwind/cfi_table.hpp"
#include "unwind/frame_rule.hpp"

namespace perfattach {

// Runs a function's CFI up to `address`. Returns a broken rule for invalid CFI. The time is linear
// in the program's length, and the memory is bounded.
FrameRule stated_rule(const FunctionCfi &function, uint64_t address);

} // namespace perfattach
