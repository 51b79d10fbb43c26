// SPDX-License-Identifier: MIT
#pragma once

#include "unwind/stack_copy.hpp"
#include "unwind/unwinder.hpp"

namespace perfattach {

// The frames found so far, and the last one's rule. Every caller's frame is checked by add().
class FrameList {
public:
    FrameList(CodeMap &code, std::vector<RawFrame> &frames) : code_(code), frames_(frames) {
        frames_.clear();
    }

    // Adds the sampled address, even if no code is known there. Returns false in that case.
    bool start(uint64_t address);
    // Returns false if the address is not in code, or no frame could return to it. rule() is then
    // invalid.
    bool add(uint64_t address, bool is_return);

    void set_sp(uint64_t sp) { frames_.back().sp = sp; }

    // Whether the last frame's code has a FrameWalker, which walk() then calls.
    bool has_walker() const { return walker_ != nullptr; }
    std::optional<perfattach_stack_end> walk(Registers &registers, const StackCopy &stack) {
        return walker_->walk(registers, stack, frames_);
    }

    // Keeps only the first `size` frames. rule() is then invalid.
    void rewind(size_t size) {
        frames_.resize(size);
        is_managed_ = false;
    }

    size_t size() const { return frames_.size(); }
    const RawFrame &last() const { return frames_.back(); }
    CodeMap &code() const { return code_; }
    const FrameRule &rule() const { return *rule_; }
    bool is_full() const { return frames_.size() >= max_user_frames; }
    bool is_interrupted() const { return !frames_.back().is_return; }

private:
    CodeMap &code_;
    std::vector<RawFrame> &frames_;
    const FrameRule *rule_ = nullptr;
    FrameWalker *walker_ = nullptr;
    bool is_managed_ = false;
};

// Returns the kernel's callchain from the frame record at `record` on. The chain does not hold the
// records' addresses, so it is retraced through the stack copy, and can be joined only at the first
// record outside the copy.
std::optional<std::span<const uint64_t>> chain_from(uint64_t record, const UserState &state,
                                                    const StackCopy &stack);

// Adds return addresses that were found by frame pointer, up to where a frame could be skipped.
perfattach_stack_end follow_chain(std::span<const uint64_t> chain, FrameList &list);

} // namespace perfattach
