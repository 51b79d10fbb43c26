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

// Whether the event has a unit mask of just this spelling. Some look like modifiers, such as I.
bool has_unit_mask(std::string_view event, std::string_view mask);

// Whether the event takes the vendor's `e`, for counting edges. In perf that letter means
// exclusive.
bool has_edge_modifier(std::string_view event);

// Empty if no PMU of this machine has the event. Throws if one has, but not with these unit masks.
std::optional<perf_event_attr> encode_vendor_event(std::string_view name);

} // namespace perfattach
