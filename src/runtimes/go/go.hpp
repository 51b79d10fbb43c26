// SPDX-License-Identifier: MIT
#pragma once

#include "binary/runtime_format.hpp"
#include "runtimes/runtime.hpp"

namespace perfattach {

// Adds a goroutine's labels. Reads the stack of one that has called C, where the source has not
// copied it.
std::unique_ptr<Runtime> make_go_runtime(const RuntimeContext &context);

const RuntimeFormat &go_format();

} // namespace perfattach
