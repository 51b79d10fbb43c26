// SPDX-License-Identifier: MIT
#include "kernel/fs/mounts.hpp"

#include "base/text.hpp"
#include "kernel/fs/files.hpp"

#include <algorithm>

namespace perfattach {
namespace {

// mountinfo writes spaces and the like as a backslash and three octal digits.
std::string unescape(std::string_view path) {
    std::string plain;
    while (!path.empty()) {
        const auto code = path.size() >= 4 && path.front() == '\\'
                              ? parse_digits(path.substr(1, 3), 8)
                              : std::nullopt;
        plain += code ? static_cast<char>(*code) : path.front();
        path.remove_prefix(code ? 4 : 1);
    }
    return plain;
}

} // namespace

std::optional<Mount> find_mount(const Kernel &kernel, std::string_view type,
                                std::string_view option) {
    const std::string table = read_text(kernel.proc("thread-self/mountinfo")).value_or("");
    for (const std::string_view line : split(table, '\n')) {
        // id parent device root point options [tags...] - type source super-options
        const std::vector<std::string_view> fields = split(line, ' ');
        const auto dash = std::ranges::find(fields, "-");
        if (dash - fields.begin() < 6 || fields.end() - dash < 4 || dash[1] != type) {
            continue;
        }
        if (option.empty() || std::ranges::count(split(dash[3], ','), option) > 0) {
            return Mount{unescape(fields[4]), unescape(fields[3])};
        }
    }
    return std::nullopt;
}

} // namespace perfattach
