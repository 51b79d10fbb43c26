// SPDX-License-Identifier: MIT
#include "base/text.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <bit>
#include <charconv>
#include <clocale>
#include <cstdlib>
#include <memory>
#include <new>
#include <numeric>

namespace perfattach {
namespace {

// Returns the length in bytes of the first character, or 0 if it is not printable UTF-8.
size_t printable_length(std::string_view text) {
    const auto lead = static_cast<unsigned char>(text.front());
    if (lead < 0x80) {
        return lead >= 0x20 && lead != 0x7f ? 1 : 0;
    }
    const auto length = static_cast<size_t>(std::countl_one(lead));
    if (length < 2 || length > 4 || length > text.size()) {
        return 0;
    }
    uint32_t point = lead & (0x7fU >> length);
    for (const char byte : text.substr(1, length - 1)) {
        if ((byte & 0xc0) != 0x80) {
            return 0;
        }
        point = point << 6 | (byte & 0x3f);
    }
    // Below these a sequence is overlong or, under U+00A0, a control character.
    constexpr std::array<uint32_t, 5> lowest = {0, 0, 0xa0, 0x800, 0x10000};
    const bool surrogate = point >= 0xd800 && point <= 0xdfff;
    return point >= lowest[length] && point <= 0x10ffff && !surrogate ? length : 0;
}

// Counts insertions, deletions, replacements and swaps of adjacent characters.
size_t edit_distance(std::string_view from, std::string_view to) {
    std::vector<size_t> older(to.size() + 1);
    std::vector<size_t> old(to.size() + 1);
    std::vector<size_t> row(to.size() + 1);
    std::iota(row.begin(), row.end(), 0);
    for (size_t i = 1; i <= from.size(); i++) {
        older.swap(old);
        old.swap(row);
        row[0] = i;
        for (size_t j = 1; j <= to.size(); j++) {
            const size_t replace = old[j - 1] + (from[i - 1] == to[j - 1] ? 0 : 1);
            row[j] = std::min({old[j] + 1, row[j - 1] + 1, replace});
            if (i > 1 && j > 1 && from[i - 1] == to[j - 2] && from[i - 2] == to[j - 1]) {
                row[j] = std::min(row[j], older[j - 2] + 1);
            }
        }
    }
    return row.back();
}

} // namespace

std::string_view trim(std::string_view text) {
    const size_t first = text.find_first_not_of(whitespace);
    if (first == std::string_view::npos) {
        return {};
    }
    return text.substr(first, text.find_last_not_of(whitespace) - first + 1);
}

std::string lower(std::string_view text) {
    std::string result(text);
    for (char &letter : result) {
        if (letter >= 'A' && letter <= 'Z') {
            letter += 'a' - 'A';
        }
    }
    return result;
}

std::vector<std::string_view> split(std::string_view text, char separator) {
    std::vector<std::string_view> pieces;
    for (Halves halves{{}, text, true}; halves.found;) {
        halves = cut(halves.after, separator);
        pieces.push_back(trim(halves.before));
    }
    return pieces;
}

Halves cut(std::string_view text, char separator) {
    const size_t at = text.find(separator);
    if (at == std::string_view::npos) {
        return {text, {}, false};
    }
    return {text.substr(0, at), text.substr(at + 1), true};
}

std::string join(std::span<const std::string> pieces, std::string_view separator) {
    std::string result;
    for (const std::string &piece : pieces) {
        if (&piece != pieces.data()) {
            result += separator;
        }
        result += piece;
    }
    return result;
}

std::optional<uint64_t> parse_digits(std::string_view text, int base) {
    uint64_t value = 0;
    const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), value, base);
    if (error != std::errc() || end != text.data() + text.size()) {
        return std::nullopt;
    }
    return value;
}

std::optional<uint64_t> parse_number(std::string_view text) {
    const bool hexadecimal = text.starts_with("0x") || text.starts_with("0X");
    return hexadecimal ? parse_digits(text.substr(2), 16) : parse_digits(text, 10);
}

// libc++ has no floating-point from_chars before version 20.
std::optional<double> parse_real(const std::string &text) {
    const locale_t plain = newlocale(LC_ALL_MASK, "C", nullptr);
    if (!plain) {
        throw std::bad_alloc();
    }
    char *end = nullptr;
    const double value = strtod_l(text.c_str(), &end, plain);
    freelocale(plain);
    return end != text.c_str() ? std::optional(value) : std::nullopt;
}

std::string_view take_word(std::string_view &text) {
    const auto is_blank = [](char c) { return c == ' ' || c == '\t' || c == '\r'; };
    const char *const end = std::to_address(text.end());
    const char *first = std::find_if_not(std::to_address(text.begin()), end, is_blank);
    const char *last = std::find_if(first, end, is_blank);
    text = {std::find_if_not(last, end, is_blank), end};
    return {first, last};
}

std::string with_commas(uint64_t number) {
    return with_commas(std::to_string(number));
}

std::string with_commas(std::string number) {
    for (size_t end = std::min(number.find('.'), number.size()); end > 3; end -= 3) {
        number.insert(end - 3, 1, ',');
    }
    return number;
}

std::string hexadecimal(std::string_view bytes) {
    constexpr std::string_view digits = "0123456789abcdef";
    std::string text;
    for (const unsigned char byte : bytes) {
        text += {digits[byte >> 4], digits[byte & 15]};
    }
    return text;
}

std::string quote(std::string_view text) {
    constexpr size_t longest = 96;
    return fmt::format("'{}{}'", text.substr(0, longest), text.size() > longest ? "..." : "");
}

void copy_printable(std::string_view text, std::span<char> out) noexcept {
    size_t used = 0;
    while (!text.empty()) {
        const size_t length = printable_length(text);
        const std::string_view character = length > 0 ? text.substr(0, length) : "?";
        if (used + character.size() >= out.size()) {
            break;
        }
        used += character.copy(&out[used], character.size());
        text.remove_prefix(character.size());
    }
    out[used] = '\0';
}

std::string printable(std::string_view text) {
    std::string result(text.size() + 1, '\0');
    copy_printable(text, result);
    result.pop_back();
    return result;
}

bool is_printable(std::string_view text) {
    for (size_t length = 0; !text.empty(); text.remove_prefix(length)) {
        if (length = printable_length(text); length == 0) {
            return false;
        }
    }
    return true;
}

std::string suggest(std::string_view typo, std::span<const std::string> candidates) {
    const std::string wanted = lower(typo);
    const std::string *nearest = nullptr;
    size_t fewest = wanted.size() / 2 + 1;
    for (const std::string &candidate : candidates) {
        const auto [shorter, longer] = std::minmax({wanted.size(), candidate.size()});
        if (longer - shorter >= fewest) {
            continue;
        }
        if (const size_t edits = edit_distance(wanted, lower(candidate)); edits < fewest) {
            fewest = edits;
            nearest = &candidate;
        }
    }
    return nearest ? fmt::format("; did you mean {}?", quote(*nearest)) : "";
}

} // namespace perfattach
