// SPDX-License-Identifier: MIT
#pragma once

#include <cstdint>
#include <string>
#include <utility>
#include <variant>
#include <vector>

namespace perfattach::cli {

using JsonValue =
    std::variant<std::nullptr_t, bool, uint64_t, double, std::string, std::vector<std::string>>;
using JsonFields = std::vector<std::pair<const char *, JsonValue>>;

// One object, with its fields in order, on one line of ASCII. Invalid UTF-8 becomes U+FFFD.
std::string json_line(const JsonFields &fields);

// One value, likewise.
std::string json_text(const JsonValue &value);

} // namespace perfattach::cli
