// SPDX-License-Identifier: MIT
#pragma once

#include "events/event.hpp"
#include "events/file_finder.hpp"

#include <span>

namespace perfattach {

// Reads an event string, as docs/events.md describes it.
std::vector<EventGroup> parse_events(const Kernel &kernel, std::string_view text,
                                     const ProbeScope &scope = {});

// With no group numbers, each event is a group of its own.
std::vector<EventGroup> events_from_attrs(const Kernel &kernel,
                                          std::span<const perf_event_attr> attrs,
                                          std::span<const uint32_t> group_numbers);

// Throws if a set cannot have this many events.
void check_event_count(size_t count);

} // namespace perfattach
