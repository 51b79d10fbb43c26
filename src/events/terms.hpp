// SPDX-License-Identifier: MIT
#pragma once

#include "events/event.hpp"

namespace perfattach {

// Spreads a value over the bits that a sysfs format such as "config:0-7,32-35" names, lowest first.
void set_format_bits(perf_event_attr &attr, std::string_view format, uint64_t value);

// Parses "r1a8" or "r0x1a8".
std::optional<uint64_t> parse_raw_code(std::string_view text);

// Applies "name,term=value,..." to an attribute, and to its event's name, unit and scale. Without a
// PMU, only the terms that all events have are known.
void apply_terms(std::string_view terms, const Pmu *pmu, perf_event_attr &attr, Event &event);

} // namespace perfattach
