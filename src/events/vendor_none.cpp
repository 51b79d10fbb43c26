// SPDX-License-Identifier: MIT
#include "events/vendor.hpp"

namespace perfattach {

std::vector<VendorEvent> vendor_events() {
    return {};
}

bool has_unit_mask(std::string_view /*event*/, std::string_view /*mask*/) {
    return false;
}

bool has_edge_modifier(std::string_view /*event*/) {
    return false;
}

std::optional<perf_event_attr> encode_vendor_event(std::string_view /*name*/) {
    return std::nullopt;
}

} // namespace perfattach
