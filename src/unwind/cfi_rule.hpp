// SPDX-License-Identifier: MIT
#pragma once

#include "unwind/cfi_table.hpp"
#include "unwind/frame_rule.hpp"

namespace perfattach {

// Has libdw run a function's CFI up to an address within it. Garbage gives a broken rule.
FrameRule stated_rule(const FunctionCfi &function, uint64_t address);

} // namespace perfattach
