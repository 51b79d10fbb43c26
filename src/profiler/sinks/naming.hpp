// SPDX-License-Identifier: MIT
#pragma once

#include "process/kernel_symbols.hpp"
#include "profiler/options.hpp"
#include "profile/profile.hpp"
#include "profiler/sinks/stack_table.hpp"

namespace perfattach {

// Gives a profile the table's stacks, with their tasks, mappings and named locations.
void name_stacks(const StackTable &table, const ProfilerOptions &options, KernelSymbols &kernel,
                 Profile &profile);

} // namespace perfattach
