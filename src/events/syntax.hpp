// SPDX-License-Identifier: MIT
#pragma once

#include <string_view>
#include <vector>

namespace perfattach {

// One item of an event string: a single event, or "{a,b}:modifiers".
struct WrittenGroup {
    std::vector<std::string_view> events;
    bool braced = false;
    std::string_view modifiers;
};

// Splits an event string at its commas and braces, without resolving the names.
std::vector<WrittenGroup> split_event_string(std::string_view text);

// Whether an event is written as "name/terms/". Other events have slashes only after a colon.
bool has_terms(std::string_view event);

} // namespace perfattach
