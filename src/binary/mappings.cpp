// SPDX-License-Identifier: MIT
#include "binary/mappings.hpp"

#include "base/text.hpp"
#include "binary/file_reader.hpp"

#include <algorithm>
#include <fcntl.h>
#include <sys/sysmacros.h>

namespace perfattach {

// start-limit permissions offset major:minor inode path
std::optional<MapsLine> parse_maps_line(std::string_view line) {
    const auto next = [&line](char separator) {
        const Halves halves = cut(line, separator);
        line = halves.after;
        return halves.before;
    };
    const auto start = parse_digits(next('-'), 16);
    const auto limit = parse_digits(next(' '), 16);
    const bool is_code = next(' ').find('x') != std::string_view::npos;
    const auto offset = parse_digits(next(' '), 16);
    const auto major = parse_digits(next(':'), 16);
    const auto minor = parse_digits(next(' '), 16);
    const auto inode = parse_digits(next(' '), 10);
    if (!start || !limit || !offset || !major || !minor || !inode || *start >= *limit) {
        return std::nullopt;
    }
    return MapsLine{{*start, *limit, *offset, makedev(*major, *minor), *inode,
                     std::string(without_deleted_mark(trim(line)))},
                    is_code};
}

bool for_each_mapping(const std::string &path, const std::function<bool(MapsLine &)> &visit) {
    bool has_lines = false;
    for_each_line(Fd(open(path.c_str(), O_RDONLY | O_CLOEXEC)), 0, UINT64_MAX,
                  [&](std::string_view text, uint64_t) {
                      has_lines = true;
                      auto line = parse_maps_line(text);
                      return !line || visit(*line);
                  });
    return has_lines;
}

std::string_view without_deleted_mark(std::string_view path) {
    constexpr std::string_view mark = " (deleted)";
    return path.substr(0, path.size() - (path.ends_with(mark) ? mark.size() : 0));
}

} // namespace perfattach
