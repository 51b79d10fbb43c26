// SPDX-License-Identifier: MIT
#pragma once

#include "kernel/kernel.hpp"

#include <perfattach/catalog.h>

#include <vector>

namespace perfattach {

struct CatalogEntry {
    perfattach_event_kind kind;
    std::string name;
    std::string description;
    std::string aliases;
    std::string unit;
    perfattach_reason reason = PERFATTACH_REASON_NONE;
};

// Why the calling thread cannot count all of these events on itself, if it cannot.
perfattach_reason try_counting(const Kernel &kernel, std::string_view events);

// The events of these kinds that the machine offers, ordered by kind.
std::vector<CatalogEntry> list_events(const Kernel &kernel, uint32_t kinds);

// The probes of these kinds that a file offers. It is named as in a probe.
std::vector<CatalogEntry> list_probes(const Kernel &kernel, const std::string &name,
                                      uint32_t kinds);

} // namespace perfattach
