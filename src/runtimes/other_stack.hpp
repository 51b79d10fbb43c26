// SPDX-License-Identifier: MIT
#pragma once

#include "process/process_files.hpp"
#include "stream/raw_sample.hpp"

#include <compare>

namespace perfattach {

// Where a stack goes on in another. It is the same for all calls that may have the same callers.
struct SwitchPoint {
    pid_t pid;
    uint64_t code_address; // of the code that runs on the copied stack
    uint64_t position;     // in the other stack
    uint64_t owner;        // of the other stack, or 0 for any

    auto operator<=>(const SwitchPoint &) const = default;
};

// The rest of a stack that a sample has no copy of. It is read from the process a moment later, so
// it may be that of a later call.
class OtherStack {
public:
    virtual ~OtherStack() = default;

    virtual SwitchPoint point() const = 0;
    // Returns the sample's state with the other stack as it is now, if the thread is on a CPU and
    // in such a call; calls that wait are seldom sampled, but most reads would find them. The
    // result lasts until the next read.
    virtual std::optional<UserState> read(size_t most_bytes) = 0;
};

} // namespace perfattach
