// SPDX-License-Identifier: MIT
#pragma once

#include <cstdint>

namespace perfattach {

enum class FrameKind : uint8_t {
    kernel,
    native,      // compiled ahead of time, into a file
    jit,         // compiled as the process ran
    interpreted, // bytecode
};

} // namespace perfattach
