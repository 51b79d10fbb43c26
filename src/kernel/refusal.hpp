// SPDX-License-Identifier: MIT
#pragma once

#include "base/error.hpp"
#include "kernel/kernel.hpp"

namespace perfattach {

// Finds out why perf_event_open gave this errno for an event on its own, and what would help.
// The message does not name the event.
Error explain_refusal(const Kernel &kernel, const perf_event_attr &attr, Place place, int code);

// What may be holding the hardware counters that a group never got.
std::string explain_starvation(const Kernel &kernel);

} // namespace perfattach
