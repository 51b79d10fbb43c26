// SPDX-License-Identifier: MIT
#include "cli/common/text.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cctype>

namespace perfattach::cli {
namespace {

std::string with_separators(std::string number) {
    for (size_t end = std::min(number.find('.'), number.size()); end > 3; end -= 3) {
        number.insert(end - 3, 1, ',');
    }
    return number;
}

} // namespace

std::string in_quotes(std::string_view text) {
    return fmt::format("{:?}", text);
}

std::string printable(std::string_view text) {
    const std::string escaped = in_quotes(text);
    std::string result;
    for (size_t i = 1; i + 1 < escaped.size(); ++i) {
        // Outside quotes, these two can stand for themselves.
        if (escaped[i] == '\\' && (escaped[i + 1] == '"' || escaped[i + 1] == '\\')) {
            ++i;
        }
        result += escaped[i];
    }
    return result;
}

std::string lower_case(std::string text) {
    for (char &letter : text) {
        letter = static_cast<char>(std::tolower(static_cast<unsigned char>(letter)));
    }
    return text;
}

std::vector<std::string> split(std::string_view text, char separator) {
    std::vector<std::string> pieces;
    for (size_t start = 0; start < text.size();) {
        const size_t end = std::min(text.find(separator, start), text.size());
        if (end > start) {
            pieces.emplace_back(text.substr(start, end - start));
        }
        start = end + 1;
    }
    return pieces;
}

std::string join(const std::vector<std::string> &pieces, std::string_view separator) {
    std::string text;
    for (size_t i = 0; i < pieces.size(); ++i) {
        text.append(i > 0 ? separator : "").append(pieces[i]);
    }
    return text;
}

std::string grouped(uint64_t number) {
    return with_separators(std::to_string(number));
}

std::string grouped(double number, int decimals) {
    return with_separators(fmt::format("{:.{}f}", number, decimals));
}

void append_printf(std::string &text, const char *format, va_list arguments) {
    char *piece = nullptr;
    if (vasprintf(&piece, format, arguments) >= 0) {
        text += piece;
        std::free(piece);
    }
}

std::string count_of(uint64_t number, std::string_view one, std::string_view many) {
    return fmt::format("{} {}", grouped(number), number == 1 ? one : many);
}

std::string paragraph(std::string_view lead, std::string_view text) {
    constexpr size_t width = 100;
    std::string lines;
    std::string line(lead);
    for (const std::string &word : split(text, ' ')) {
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
