// SPDX-License-Identifier: MIT
#pragma once

#include "base/fd.hpp"

#include <cstddef>

namespace perfattach {

// A binary's unwind rules. libdw works out the rule for an address once, and it is kept.
class CallFrameInfo {
public:
    // It reads nothing until a rule is asked for, and nothing that would take it past `memory`
    // bytes. The file outlives it. A file without sound CFI simply has no rules.
    CallFrameInfo(const Fd &file, size_t memory);

    // The bytes that it holds now.
    size_t memory() const;
};

} // namespace perfattach
