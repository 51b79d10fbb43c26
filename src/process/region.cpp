// SPDX-License-Identifier: MIT
#include "process/region.hpp"

#include "base/text.hpp"

#include <sys/sysmacros.h>

namespace perfattach {
namespace {

// start-limit permissions offset major:minor inode path
std::optional<Extent> parse_line(std::string_view line) {
    const auto next = [&line](char separator) {
        const Halves halves = cut(line, separator);
        line = halves.after;
        return halves.before;
    };
    const auto start = parse_digits(next('-'), 16);
    const auto limit = parse_digits(next(' '), 16);
    if (next(' ').find('x') == std::string_view::npos) {
        return std::nullopt;
    }
    const auto offset = parse_digits(next(' '), 16);
    const auto major = parse_digits(next(':'), 16);
    const auto minor = parse_digits(next(' '), 16);
    const auto inode = parse_digits(next(' '), 10);
    if (!start || !limit || !offset || !major || !minor || !inode || *start >= *limit) {
        return std::nullopt;
    }
    return Extent{*start,  *limit,
                  *offset, makedev(*major, *minor),
                  *inode,  std::string(without_deleted_mark(trim(line)))};
}

} // namespace

std::vector<Extent> parse_maps(std::string_view text) {
    std::vector<Extent> extents;
    for (const std::string_view line : split(text, '\n')) {
        if (auto extent = parse_line(line)) {
            extents.push_back(std::move(*extent));
        }
    }
    return extents;
}

std::string_view without_deleted_mark(std::string_view path) {
    constexpr std::string_view mark = " (deleted)";
    return path.substr(0, path.size() - (path.ends_with(mark) ? mark.size() : 0));
}

} // namespace perfattach
