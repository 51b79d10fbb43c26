// SPDX-License-Identifier: MIT
#pragma once

#include "runtimes/runtime.hpp"

namespace perfattach {

// Puts the Python frames that BPF has recorded in place of the interpreter's native frames.
std::unique_ptr<Runtime> make_cpython_runtime(const RuntimeContext &context);

} // namespace perfattach
