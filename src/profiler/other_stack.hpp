// SPDX-License-Identifier: MIT
#pragma once

// The ring source copies one stack. Where that goes on in a goroutine's, or in one that a signal
// interrupted, the other is read from the process a moment later. So it may be that of a later
// call.

#include "process/process_files.hpp"
#include "stream/raw_sample.hpp"

namespace perfattach {

class OtherStack {
public:
    // False if the sample does not show where the other stack is.
    OtherStack(const Sample &sample, std::span<const RawFrame> frames, StackSwitch at,
               CodeMap &code);

    explicit operator bool() const { return position_ != 0; }
    // These two are the same for all calls that may have the same callers. The C function that Go
    // called, or the last frame's address; and the goroutine's depth, or the stack's address.
    uint64_t code_address() const { return code_address_; }
    uint64_t position() const { return position_; }
    // What a read is of: the goroutine, or the address.
    uint64_t owner() const { return at_.is_go ? goroutine_ : position_; }

    // The sample's state with the other stack as it is now, if the thread still runs such a call.
    // It lasts until the next read.
    std::optional<UserState> read(ProcessFiles &process, size_t most_bytes);

private:
    std::optional<uint64_t> record_in_call(ProcessFiles &process) const;
    bool calls_sampled_function(uint64_t entry) const;

    const Sample &sample_;
    StackSwitch at_;
    CodeMap &code_;
    uint64_t code_address_ = 0;
    uint64_t position_ = 0;
    uint64_t goroutine_ = 0;
    std::vector<uint64_t> words_;
    std::vector<uint64_t> chain_;
};

} // namespace perfattach
