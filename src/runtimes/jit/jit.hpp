// SPDX-License-Identifier: MIT
#pragma once

#include "runtimes/runtime.hpp"

namespace perfattach {

// Names code that is in no binary, from the perf map of whichever JIT has made it.
std::unique_ptr<Runtime> make_jit_runtime(const RuntimeContext &context);

} // namespace perfattach
