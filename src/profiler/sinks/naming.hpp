// SPDX-License-Identifier: MIT
#pragma once

#include "profiler/sinks/stack_table.hpp"

namespace perfattach {

// Writes the table's stacks to `profile`, with their tasks, mappings and named locations.
void name_stacks(const StackTable &table, KernelNaming kernel, Profile &profile);

} // namespace perfattach
