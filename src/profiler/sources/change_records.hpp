// SPDX-License-Identifier: MIT
#pragma once

#include "process/change.hpp"

#include <linux/perf_event.h>

#include <span>

namespace perfattach {

// Makes an event write records of forks, execs, mappings, exits, kernel symbols and cgroups.
void ask_for_changes(perf_event_attr &attr);

// The record includes its header. Returns nullopt if it is too short, or of another type.
std::optional<Change> decode_change(std::span<const std::byte> record);

} // namespace perfattach
