// SPDX-License-Identifier: MIT
#pragma once

#include "process/process_files.hpp"
#include "stream/raw_sample.hpp"

#include <compare>

namespace perfattach {

// The point where a stack continues on another stack. Calls that may have the same callers have
// equal points.
struct SwitchPoint {
    pid_t pid;
    uint64_t code_address; // of the code that runs on the copied stack
    uint64_t position;     // in the other stack
    uint64_t owner;        // of the other stack, or 0 for any

    auto operator<=>(const SwitchPoint &) const = default;
};

// The part of a stack that the sample did not copy. It is read from the process a moment later, so
// it may belong to a later call.
class OtherStack {
public:
    virtual ~OtherStack() = default;

    virtual SwitchPoint point() const = 0;
    // Returns the sample's state with the other stack as it is now, or nullopt unless the thread is
    // running and in a matching call. Blocked calls are excluded because they are seldom sampled,
    // yet most reads would find them. The result is valid until the next read.
    virtual std::optional<UserState> read(size_t most_bytes) = 0;
};

} // namespace perfattach
