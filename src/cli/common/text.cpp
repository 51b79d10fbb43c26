// SPDX-License-Identifier: MIT
#include "cli/common/text.hpp"

#include <fmt/format.h>

namespace perfattach::cli {
std::string in_quotes(std::string_view text) {
    return fmt::format("{:?}", text);
}

std::string escaped(std::string_view text) {
    const std::string escaped = in_quotes(text);
    std::string result;
    for (size_t i = 1; i + 1 < escaped.size(); ++i) {
        // Outside quotes, a quote or backslash needs no escape.
        if (escaped[i] == '\\' && (escaped[i + 1] == '"' || escaped[i + 1] == '\\')) {
            ++i;
        }
        result += escaped[i];
    }
    return result;
}

std::vector<std::string> nonempty_pieces(std::string_view text, char separator) {
    std::vector<std::string> pieces;
    for (Halves halves{{}, text, true}; halves.found;) {
        if (halves = cut(halves.after, separator); !halves.before.empty()) {
            pieces.emplace_back(halves.before);
        }
    }
    return pieces;
}

std::string with_commas(double number, int decimals) {
    return with_commas(fmt::format("{:.{}f}", number, decimals));
}

void append_printf(std::string &text, const char *format, va_list arguments) {
    char *piece = nullptr;
    if (vasprintf(&piece, format, arguments) >= 0) {
        text += piece;
        std::free(piece);
    }
}

std::string count_of(uint64_t number, std::string_view one, std::string_view many) {
    return fmt::format("{} {}", with_commas(number), number == 1 ? one : many);
}

std::string paragraph(std::string_view lead, std::string_view text) {
    constexpr size_t width = 100;
    std::string lines;
    std::string line(lead);
    for (const std::string &word : nonempty_pieces(text, ' ')) {
        if (line.size() > lead.size() && line.size() + word.size() > width) {
            line.back() = '\n';
            lines += line;
            line.assign(lead.size(), ' ');
        }
        line += word + ' ';
    }
    line.erase(line.find_last_not_of(' ') + 1);
    return lines + line + '\n';
}

} // namespace perfattach::cli
