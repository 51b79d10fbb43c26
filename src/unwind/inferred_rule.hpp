// SPDX-License-Identifier: MIT
#pragma once

#include "unwind/code_file.hpp"
#include "unwind/instruction.hpp"

#include <optional>

namespace perfattach {

// Its flow is unknown if there is no code at the address.
Instruction instruction_at(CodeSource &code, uint64_t address);

// Infers a rule for code without CFI, by following its instructions to a return. Returns nullopt if
// no path gets there with a known stack pointer, and the frame pointer may be usable.
std::optional<FrameRule> inferred_rule(CodeSource &code, uint64_t address, bool is_return,
                                       int most_instructions = 4096);

// Whether execution from `entry` can reach `range` without making a call.
bool leads_to(CodeSource &code, uint64_t entry, FileRange range, int most_instructions);

// How far the frame pointer lies above the stack pointer at `address`, in the function that starts
// at `entry`. Returns nullopt unless a path leads there that sets it, and tracks the stack pointer.
std::optional<int64_t> frame_pointer_height(CodeSource &code, uint64_t entry, uint64_t address);

// The rule for the trampoline to which a signal handler returns.
FrameRule signal_rule();

} // namespace perfattach
