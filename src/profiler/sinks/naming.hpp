// SPDX-License-Identifier: MIT
#pragma once

#include "profiler/sinks/stack_table.hpp"

namespace perfattach {

// Gives a profile the table's stacks, with their tasks, mappings and named locations.
void name_stacks(const StackTable &table, KernelNaming kernel, Profile &profile);

} // namespace perfattach
