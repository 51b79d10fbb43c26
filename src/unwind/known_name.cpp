// SPDX-License-Identifier: MIT
#include "unwind/known_name.hpp"

#include <algorithm>

namespace perfattach {

KnownName::KnownName(FrameKind frame_kind, std::string_view runtime_name,
                     std::vector<SourceLine> source_lines)
    : kind(frame_kind), runtime(runtime_name), lines(std::move(source_lines)) {
    for (const SourceLine &line : lines) {
        hash = (hash * 31) + std::hash<std::string_view>()(line.function.view()) + line.number;
    }
}

bool KnownName::operator==(const KnownName &other) const {
    const auto fields = [](const SourceLine &line) {
        return std::tuple(line.number, line.start_number, line.function.view(),
                          line.source_file.view());
    };
    return this == &other ||
           (hash == other.hash && kind == other.kind && runtime == other.runtime &&
            std::ranges::equal(lines, other.lines, {}, fields, fields));
}

} // namespace perfattach
