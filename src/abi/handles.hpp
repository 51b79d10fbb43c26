// SPDX-License-Identifier: MIT
// What the calls on sets and on meters share.
#pragma once

#include "abi/arguments.hpp"
#include "events/parser.hpp"
#include "meter/snapshot.hpp"
#include "set/set.hpp"

struct perfattach_snapshot : perfattach::Snapshot {};

namespace perfattach {

// Reads at most one byte past the length limit.
inline std::vector<EventGroup> events_of(const char *events, const SetOptions &options = {}) {
    require(events, "events");
    return options.events(Kernel::real(),
                          {events, strnlen(events, PERF_SET_MAX_EVENTS_LENGTH + 1)});
}

inline SetOptions options_of(const perf_set_opts *theirs) {
    const perf_set_opts opts = copy_options(theirs);
    refuse_unknown_flags(opts.flags, SetOptions::known_flags);
    return SetOptions::from(opts);
}

// An element must be large enough for the value's state and flags.
inline OutArray<perf_set_count> out_counts(perf_set_count *counts, size_t capacity, size_t size) {
    return out_array("counts", counts, capacity, size, offsetof(perf_set_count, event));
}

} // namespace perfattach
