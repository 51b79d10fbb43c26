// SPDX-License-Identifier: MIT
#pragma once

#include "runtimes/runtime.hpp"

namespace perfattach {

// Unwinds and names the Java frames of HotSpot, from the sample's stack and the VM's own tables.
std::unique_ptr<Runtime> make_hotspot_runtime(const RuntimeContext &context);

} // namespace perfattach
