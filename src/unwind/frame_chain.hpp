// SPDX-License-Identifier: MIT
#pragma once

#include "unwind/stack_copy.hpp"
#include "unwind/unwinder.hpp"

namespace perfattach {

// The frames found so far, and the rule for the last. Every frame gets in through add().
class FrameList {
public:
    FrameList(CodeMap &code, std::vector<RawFrame> &frames) : code_(code), frames_(frames) {
        frames_.clear();
    }

    // The sampled address is a fact, even where no code is known. False there.
    bool start(uint64_t address);
    // Refuses an address that is not in code, or to which no frame would return. After that, the
    // last rule is gone.
    bool add(uint64_t address, bool is_return);

    // Takes back the frames after the first so many. After that, the last rule is gone.
    void rewind(size_t size) {
        frames_.resize(size);
        is_managed_ = false;
    }

    size_t size() const { return frames_.size(); }
    RawFrame last() const { return frames_.back(); }
    CodeMap &code() const { return code_; }
    const FrameRule &rule() const { return *rule_; }
    bool is_full() const { return frames_.size() >= max_user_frames; }
    bool is_interrupted() const { return !frames_.back().is_return; }

private:
    CodeMap &code_;
    std::vector<RawFrame> &frames_;
    const FrameRule *rule_ = nullptr;
    bool is_managed_ = false;
};

// The return addresses of the kernel's chain from the frame record at `record` on. The chain holds
// no record's address, so it is retraced through the copy, and can be joined only at the first
// record outside.
std::optional<std::span<const uint64_t>> chain_from(uint64_t record, const UserState &state,
                                                    const StackCopy &stack);

// Adds return addresses that were found by frame pointer, for as long as no frame is skipped.
perfattach_stack_end follow_chain(std::span<const uint64_t> chain, FrameList &list);

} // namespace perfattach
