// SPDX-License-Identifier: MIT
#pragma once

#include "process/name_source.hpp"
#include "process/region.hpp"
#include "unwind/known_name.hpp"

namespace perfattach {

// A frame that has been found. Most are named only at the take.
struct Frame {
    FrameKind kind;
    Region *region; // null for the kernel's own code, and where nothing is known to be mapped
    uint64_t address;
    bool is_return;
    NameSource *source = nullptr; // what will name it, if anything; it then has a region
    CodePlace place;              // what `source` is asked to name
    SharedName name;              // if it is known already; it then has no address and no region
    uint64_t sp = 0;              // as in RawFrame; it is no part of the frame's identity

    static Frame named(SharedName name) { return {.kind = name->kind, .name = std::move(name)}; }

    // A return address may be the start of the next function or line, so use the byte before it.
    uint64_t code_address() const { return address - (is_return ? 1 : 0); }

    bool operator==(const Frame &other) const {
        return name && other.name
                   ? *name == *other.name
                   : std::tie(kind, region, address, is_return, source, place, name) ==
                         std::tie(other.kind, other.region, other.address, other.is_return,
                                  other.source, other.place, other.name);
    }
};

} // namespace perfattach
