// SPDX-License-Identifier: MIT
// What the calls on sets and on meters share.
#pragma once

#include "abi/arguments.hpp"
#include "events/parser.hpp"
#include "meter/snapshot.hpp"
#include "set/set.hpp"

struct perf_set : perfattach::Set {
    using Set::Set;
};

struct perfattach_snapshot : perfattach::Snapshot {};

namespace perfattach {

// Reads at most one byte past the length limit.
inline std::vector<EventGroup> events_of(const char *events) {
    require(events, "events");
    return parse_events(Kernel::real(), {events, strnlen(events, PERF_SET_MAX_EVENTS_LENGTH + 1)});
}

// An element must be large enough for the value's state and flags.
inline OutArray<perf_set_count> out_counts(perf_set_count *counts, size_t capacity, size_t size) {
    return out_array("counts", counts, capacity, size, offsetof(perf_set_count, event));
}

} // namespace perfattach
