// SPDX-License-Identifier: MIT
#pragma once

#include "cli/stat/rows.hpp"

namespace perfattach::cli {

// Each event's name as perf prints it, which is as it was typed: `faults`, not `page-faults`. The
// typed events start at index `first`. An event that cannot be matched to its text keeps its name.
std::vector<std::string> names_as_typed(std::span<const perf_set_event> events, size_t first,
                                        std::string_view typed);

} // namespace perfattach::cli
