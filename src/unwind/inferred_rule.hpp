// SPDX-License-Identifier: MIT
#pragma once

#include "unwind/code_file.hpp"
#include "unwind/frame_rule.hpp"

#include <optional>

namespace perfattach {

// Works out a rule for code without CFI, by following its instructions until they return. Empty if
// no path gets there with the stack pointer known, and the frame pointer may serve.
std::optional<FrameRule> inferred_rule(CodeSource &code, uint64_t address, bool is_return,
                                       int most_instructions = 4096);

// Whether code that is entered at `entry` can get to the range without a call of its own.
bool leads_to(CodeSource &code, uint64_t entry, FileRange range, int most_instructions);

// The rule for the trampoline to which a signal handler returns.
FrameRule signal_rule();

} // namespace perfattach
