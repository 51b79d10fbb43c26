// SPDX-License-Identifier: MIT
#pragma once

#include "unwind/call_frame_info.hpp"
#include "unwind/known_name.hpp"
#include "unwind/registers.hpp"
#include "unwind/stack_copy.hpp"

#include <perfattach/profile.h>

#include <cstdint>
#include <optional>
#include <span>
#include <vector>

namespace perfattach {

// The most frames that the BPF source's frame-pointer walk returns.
inline constexpr size_t max_chain_frames = 127;

// Whether this architecture has CFI unwinding. Without it, only frame_pointer_stack() is used.
inline constexpr bool can_unwind = this_machine != Architecture::other;

inline constexpr size_t max_user_frames = 1024;

struct RawFrame {
    uint64_t address;
    bool is_return;  // it follows a call, so its code is looked up one byte earlier
    uint64_t sp = 0; // the lowest address that its part of the stack can have, if that is known
    SharedName name; // if a FrameWalker has found it
};

// Code that a runtime has generated, and whose frames only that runtime can step through.
class FrameWalker {
public:
    // The last of `frames` is in this code, and has the `registers`. Names it, and appends its
    // callers up to the next in other code, whose registers it then sets. Returns why the stack
    // ends, if it does before that.
    virtual std::optional<perfattach_stack_end> walk(Registers &registers, const StackCopy &stack,
                                                     std::vector<RawFrame> &frames) = 0;

protected:
    ~FrameWalker() = default;
};

// An executable address, resolved to its binary.
struct Code {
    CallFrameInfo *rules = nullptr; // null for code with no file, as from a JIT
    uint64_t address = 0;           // in the binary's own tables
    FrameWalker *walker = nullptr;
};

// The sampled process's executable mappings.
class CodeMap {
public:
    // Returns nullopt if no code is mapped there. Otherwise it invalidates earlier results and
    // their rules.
    virtual std::optional<Code> find(uint64_t address) = 0;
    // Returns the rule for code with no file, if a few instructions reveal it, or null.
    virtual const FrameRule *generated_rule(uint64_t /*address*/, bool /*is_return*/) {
        return nullptr;
    }

protected:
    ~CodeMap() = default;
};

// The stack of managed code that has called native code, which runs on the thread's own stack.
struct ManagedStack {
    uint64_t left_at = 0;            // the stack pointer with which it made the call
    std::optional<uint64_t> record;  // the frame record at which the chain starts, if known
    std::span<const uint64_t> chain; // the return addresses on it
};

// The user registers and stack data in a sample.
struct UserState {
    Registers registers;
    // From the stack pointer upwards. It can hold secrets, so only unwinding may use it.
    std::span<const std::byte> stack;
    // The kernel's own walk by frame pointer, from the instruction pointer on. In code without
    // frame pointers it is garbage. It may be empty if `stack` reaches the top.
    std::span<const uint64_t> chain;
    ManagedStack managed;
    size_t red_zone = 0; // the bytes of `stack` that lie below the stack pointer
    StackPiece interrupted;
    bool is_copy_full = true; // it ends at its limit, and not at the top of the stack
};

// The point at which the walk would continue on another stack.
struct StackSwitch {
    uint64_t sp = 0; // of the managed frame that called native code, or that a signal interrupted
    bool is_managed = false; // true for the managed frame, false for the signal
};

// Replaces `frames` with the stack, leaf first, and returns why it ends. Invalid data ends the
// stack; frames are never guessed.
perfattach_stack_end unwind(const UserState &state, CodeMap &code, std::vector<RawFrame> &frames,
                            StackSwitch *cut_at = nullptr);

// The same from the kernel's callchain alone, which has at most `limit` entries. Stops at the first
// address that is not in code.
perfattach_stack_end frame_pointer_stack(std::span<const uint64_t> chain, size_t limit,
                                         CodeMap &code, std::vector<RawFrame> &frames);

} // namespace perfattach
