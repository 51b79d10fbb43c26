// SPDX-License-Identifier: MIT
#pragma once

#include <linux/perf_event.h>

#include <optional>
#include <string>
#include <string_view>
#include <vector>

// The names that CPU vendors give their events. A build without libpfm4 knows none.
namespace perfattach {

struct VendorEvent {
    std::string name;
    std::string description;
};

std::vector<VendorEvent> vendor_events();

// Whether the event has a unit mask with this exact name. Some, such as I, look like modifiers.
bool has_unit_mask(std::string_view event, std::string_view mask);

// Whether the event takes the vendor's `e`, for counting edges. In perf that letter means
// exclusive.
bool has_edge_modifier(std::string_view event);

// Returns nullopt if no PMU of this machine has the event. Throws if the event exists, but not with
// these unit masks.
std::optional<perf_event_attr> encode_vendor_event(std::string_view name);

} // namespace perfattach
