// SPDX-License-Identifier: MIT
#pragma once

#include "binary/symbol.hpp"
#include "unwind/frame_kind.hpp"

namespace perfattach {

// The name of a frame in code that is in no file. A runtime reads it from the process when the
// sample is unwound, as the code may be gone by the take.
struct KnownName {
    // `source_lines` must be printable, and has the innermost inlined one first.
    KnownName(FrameKind frame_kind, std::string_view runtime_name,
              std::vector<SourceLine> source_lines);

    // Without its texts, which many names share.
    size_t memory() const { return 64 + sizeof *this + (lines.size() * sizeof(SourceLine)); }
    bool operator==(const KnownName &other) const;

    FrameKind kind;
    std::string_view runtime;      // a literal, as OpenTelemetry's profile.frame.type spells it
    std::vector<SourceLine> lines; // none if the name could not be read
    size_t hash = 0;
};

using SharedName = std::shared_ptr<const KnownName>;

} // namespace perfattach
