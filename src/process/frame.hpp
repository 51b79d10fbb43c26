// SPDX-License-Identifier: MIT
#pragma once

#include "process/name_source.hpp"
#include "process/region.hpp"
#include "unwind/frame_kind.hpp"

namespace perfattach {

// A frame that has been found but not yet named.
struct Frame {
    FrameKind kind;
    Region *region; // null for the kernel's own code, and where nothing is known to be mapped
    uint64_t address;
    bool is_return;
    NameSource *source = nullptr; // what will name it, if anything; it then has a region
    CodePlace place;              // what `source` is asked to name

    // A return address may be the start of the next function or line, so use the byte before it.
    uint64_t code_address() const { return address - (is_return ? 1 : 0); }

    bool operator==(const Frame &) const = default;
};

} // namespace perfattach
