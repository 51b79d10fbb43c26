// SPDX-License-Identifier: MIT
#pragma once

#include "runtimes/runtime.hpp"

namespace perfattach {

// Names code that is in no binary, from the jitdump file that its process has mapped.
std::unique_ptr<Runtime> make_jitdump_runtime(const RuntimeContext &context);

} // namespace perfattach
