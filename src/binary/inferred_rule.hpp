// SPDX-License-Identifier: MIT
#pragma once

#include "binary/code_file.hpp"
#include "binary/frame_rule.hpp"

#include <optional>

namespace perfattach {

// Works out a rule for code without CFI, by following its instructions until they return. Empty if
// no path gets there with the stack pointer known, and the frame pointer may serve.
std::optional<FrameRule> inferred_rule(CodeFile &file, uint64_t address, bool is_return);

// The rule for the trampoline to which a signal handler returns.
FrameRule signal_rule();

} // namespace perfattach
