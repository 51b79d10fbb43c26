// SPDX-License-Identifier: MIT
#include "events/vendor.hpp"

namespace perfattach {

std::vector<VendorEvent> vendor_events() {
    return {};
}

std::optional<perf_event_attr> encode_vendor_event(std::string_view /*name*/) {
    return std::nullopt;
}

} // namespace perfattach
