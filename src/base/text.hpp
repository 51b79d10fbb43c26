// SPDX-License-Identifier: MIT
#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

// Text helpers that ignore the host's locale.
namespace perfattach {

inline constexpr std::string_view whitespace = " \t\r\n";

std::string_view trim(std::string_view text);

std::string lower(std::string_view text);

// The trimmed pieces between separators, empty ones included.
std::vector<std::string_view> split(std::string_view text, char separator);

// The text before and after the first separator; all of it is "before" if there is none.
struct Halves {
    std::string_view before;
    std::string_view after;
    bool found;
};
Halves cut(std::string_view text, char separator);

std::string join(std::span<const std::string> pieces, std::string_view separator);

// Whether it is a shell pattern.
inline bool has_wildcards(std::string_view text) {
    return text.find_first_of("*?[") != std::string_view::npos;
}

// Parses the whole text as a number in `base`.
std::optional<uint64_t> parse_digits(std::string_view text, int base);

// Decimal, or hexadecimal after "0x".
std::optional<uint64_t> parse_number(std::string_view text);

// Parses the number at the start of the text, such as "6.1e-5".
std::optional<double> parse_real(const std::string &text);

// Removes the first word and the blanks around it from `text`, and returns the word.
std::string_view take_word(std::string_view &text);

// Adds thousands separators, as in "1,234". A string must be digits, with an optional fraction.
std::string with_commas(uint64_t number);
std::string with_commas(std::string number);

std::string hexadecimal(std::string_view bytes);

// Quotes untrusted text for a message, truncated to leave room for the remedy.
std::string quote(std::string_view text);

// Copies as much as fits, as one NUL-terminated line of valid UTF-8. Control characters and
// invalid bytes become '?'.
void copy_printable(std::string_view text, std::span<char> out) noexcept;
std::string printable(std::string_view text);
bool is_printable(std::string_view text);

// Returns "; did you mean 'X'?" for the candidate that is fewest edits away, or "" if none is near.
std::string suggest(std::string_view typo, std::span<const std::string> candidates);

} // namespace perfattach
