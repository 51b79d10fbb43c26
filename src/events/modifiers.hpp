// SPDX-License-Identifier: MIT
#pragma once

#include "events/event.hpp"

namespace perfattach {

// An event's text, and the modifier letters that end it.
struct Modified {
    std::string_view body;
    std::string_view modifiers;
};

// Splits off a final ":letters" if all are modifiers and `fields` colon-separated fields remain.
Modified split_modifiers(std::string_view text, size_t fields);

// Applies an event's own modifiers and its group's, and appends them to its name. Group modifiers
// that only a leader may have are skipped for the other members.
void apply_modifiers(Event &event, std::string_view own, std::string_view group, bool leads);

} // namespace perfattach
