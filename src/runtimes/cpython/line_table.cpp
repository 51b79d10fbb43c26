// SPDX-License-Identifier: MIT
#include "runtimes/cpython/line_table.hpp"

#include <algorithm>
#include <utility>

namespace perfattach {
namespace {

bool starts_entry(char byte) {
    return (byte & 0x80) != 0;
}

// Six bits to a byte, the lowest first; 0x40 means that more follow. The lowest bit is the sign.
std::optional<int64_t> signed_varint(std::string_view bytes) {
    int64_t value = 0;
    for (size_t i = 0; i < std::min<size_t>(bytes.size(), 6); i++) {
        value |= int64_t{bytes[i] & 0x3f} << (6 * i);
        if ((bytes[i] & 0x40) == 0) {
            return (value & 1) != 0 ? -(value >> 1) : value >> 1;
        }
    }
    return std::nullopt;
}

} // namespace

// An entry's first byte has its form, and how many units it covers.
std::optional<uint32_t> python_line_at(std::string_view table, uint32_t first_line, uint64_t unit) {
    enum Form : uint8_t { same_line = 10, no_columns = 13, no_location = 15 };
    int64_t line = first_line;
    uint64_t end = 0;
    for (size_t at = 0; at < table.size(); at++) {
        if (!starts_entry(table[at])) {
            continue;
        }
        const int form = (table[at] >> 3) & 15;
        if (form >= no_columns && form != no_location) {
            const auto change = signed_varint(table.substr(at + 1));
            if (!change) {
                break;
            }
            line += *change;
        } else if (form > same_line && form != no_location) {
            line += form - same_line;
        }
        if (end += (table[at] & 7) + 1; unit < end) {
            return form != no_location && std::in_range<uint32_t>(line) ? line : 0;
        }
    }
    return std::nullopt;
}

} // namespace perfattach
