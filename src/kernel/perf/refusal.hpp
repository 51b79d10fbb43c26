// SPDX-License-Identifier: MIT
#pragma once

#include "base/error.hpp"
#include "kernel/kernel.hpp"
#include "kernel/version.hpp"

namespace perfattach {

// Finds out why perf_event_open returned this errno for an ungrouped event, and the remedy. The
// message does not name the event.
Error explain_refusal(const Kernel &kernel, const perf_event_attr &attr, Place place, int code);

// Throws if the kernel is older than any that the library is tested on.
void require_supported(const Kernel &kernel, const KernelVersion &version);

// Returns the likely reason why a group never got hardware counters, and the remedy.
std::string explain_starvation(const Kernel &kernel);

} // namespace perfattach
