// SPDX-License-Identifier: MIT
#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

// The punctuation of event strings. Nothing here resolves a name.
namespace perfattach {

// One item of an event string: a single event, or "name{a,b}:modifiers".
struct WrittenGroup {
    std::vector<std::string_view> events;
    bool braced = false;
    std::string_view name;
    std::string_view modifiers;
};

std::vector<WrittenGroup> split_event_string(std::string_view text);

// One event, as "head/terms/tail". Without terms it is all `head`.
struct WrittenEvent {
    std::string_view head;
    std::optional<std::string_view> terms;
    std::string_view tail;
};

WrittenEvent split_event(std::string_view text);

// Splits at the commas that are outside quotes, and trims the pieces.
std::vector<std::string_view> split_terms(std::string_view terms);

// The last colon that separates two fields of a probe: not one of "::", nor in quotes or brackets.
size_t last_separator(std::string_view text);

// The fields of "FILE:PROVIDER:NAME", as they are written. `file` is empty if there are fewer.
struct WrittenUsdt {
    std::string_view file;
    std::string_view provider;
    std::string_view name;
};

WrittenUsdt split_usdt(std::string_view text);

// Removes the single or double quotes around a text. Within them, a doubled quote stands for one.
std::string unquoted(std::string_view text);
// Adds quotes if the text could not otherwise be a field of a probe.
std::string as_field(std::string_view text);

// Gives every event of a list the term key='value'.
std::string with_term(std::string_view events, std::string_view key, std::string_view value);

} // namespace perfattach
