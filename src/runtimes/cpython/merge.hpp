// SPDX-License-Identifier: MIT
#pragma once

#include "process/frame.hpp"

#include <perfattach/profile.h>

#include <functional>

namespace perfattach {

// The frames that one call of the interpreter runs.
struct InterpreterCall {
    std::vector<SharedName> frames; // leaf first
    uint64_t stack_address = 0;     // in that call's native frame, or 0 if the record was cut
};

enum class NativeCode : uint8_t {
    other,
    python,      // in the binary that has the interpreter
    interpreter, // in the function that runs bytecode
};

// Replaces each call's native frame by its Python frames. `code` says where each native frame is.
// Returns false, and changes nothing, if the two stacks do not fit each other.
bool merge_python_frames(std::span<const InterpreterCall> calls, std::span<const NativeCode> code,
                         std::vector<Frame> &frames, perfattach_stack_end &end);

} // namespace perfattach
