// SPDX-License-Identifier: MIT
// Text for people to read.
#pragma once

#include "base/text.hpp"

#include <cstdarg>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace perfattach::cli {

// Both escape control characters and invalid UTF-8, so that untrusted text is safe to print.
std::string in_quotes(std::string_view text);
std::string escaped(std::string_view text);

// Unlike split(), it keeps the spaces around each piece.
std::vector<std::string> nonempty_pieces(std::string_view text, char separator);

inline const char *or_null(const std::optional<std::string> &text) {
    return text ? text->c_str() : nullptr;
}

// For libbpf's callbacks.
void append_printf(std::string &text, const char *format, va_list arguments);

using perfattach::with_commas;
// Such as "1,234.50".
std::string with_commas(double number, int decimals);

// "1 CPU", "2 CPUs".
std::string count_of(uint64_t number, std::string_view one, std::string_view many);

// Wraps `text` at 100 columns. The first line starts with `lead`, and the rest are indented to
// match.
std::string paragraph(std::string_view lead, std::string_view text);

} // namespace perfattach::cli
