// SPDX-License-Identifier: MIT
// Text for people to read.
#pragma once

#include <cstdarg>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace perfattach::cli {

// Both escape control characters and invalid UTF-8, so that text from elsewhere stays text.
std::string in_quotes(std::string_view text);
std::string printable(std::string_view text);

std::string lower_case(std::string text);

// The pieces between separators, without the empty ones.
std::vector<std::string> split(std::string_view text, char separator);
std::string join(const std::vector<std::string> &pieces, std::string_view separator);

inline const char *or_null(const std::optional<std::string> &text) {
    return text ? text->c_str() : nullptr;
}

// For libbpf's callbacks.
void append_printf(std::string &text, const char *format, va_list arguments);

// 1,234,567 in every locale.
std::string grouped(uint64_t number);
std::string grouped(double number, int decimals);

// "1 CPU", "2 CPUs".
std::string count_of(uint64_t number, std::string_view one, std::string_view many);

// Whole lines of at most 100 columns: the first starts with `lead`, and the rest hang below it.
std::string paragraph(std::string_view lead, std::string_view text);

} // namespace perfattach::cli
