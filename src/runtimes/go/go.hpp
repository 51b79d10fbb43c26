// SPDX-License-Identifier: MIT
#pragma once

#include "binary/runtime_format.hpp"
#include "runtimes/runtime.hpp"

namespace perfattach {

// Reads the stack of a goroutine that has called C, where the source has not copied it.
std::unique_ptr<Runtime> make_go_runtime(const Kernel &kernel, OpenFiles &files);

const RuntimeFormat &go_format();

} // namespace perfattach
