// SPDX-License-Identifier: MIT
#pragma once

#include "unwind/call_frame_info.hpp"
#include "unwind/registers.hpp"
#include "unwind/stack_copy.hpp"

#include <perfattach/profile.h>

#include <cstdint>
#include <optional>
#include <span>
#include <vector>

namespace perfattach {

// The frames of one walk by frame pointer in the BPF source.
inline constexpr size_t max_chain_frames = 127;

// Whether this architecture has CFI unwinding. Without it, only frame_pointer_stack() is used.
inline constexpr bool can_unwind = this_machine != Machine::other;

inline constexpr size_t max_user_frames = 1024;

// Where an executable address lies.
struct Code {
    CallFrameInfo *rules = nullptr; // null for code with no file, as from a JIT
    uint64_t address = 0;           // in the binary's own tables
};

// The sampled process's executable mappings.
class CodeMap {
public:
    // Empty if no code is mapped there. Otherwise earlier results, and their rules, are gone.
    virtual std::optional<Code> find(uint64_t address) = 0;
    // For code with no file: its rule, if a few instructions show one; else null.
    virtual const FrameRule *generated_rule(uint64_t /*address*/, bool /*is_return*/) {
        return nullptr;
    }

protected:
    ~CodeMap() = default;
};

struct RawFrame {
    uint64_t address;
    bool is_return; // it follows a call, so the code that it stands for is just before it
};

// The stack of managed code that has called native code, which runs on the thread's own.
struct ManagedStack {
    uint64_t left_at = 0;            // the stack pointer with which it made the call
    std::optional<uint64_t> record;  // the frame record at which the chain starts, if known
    std::span<const uint64_t> chain; // the return addresses on it
};

// What a sample holds of a user stack.
struct UserState {
    Registers registers;
    // From the stack pointer upwards. It can hold secrets, and goes nowhere else.
    std::span<const std::byte> stack;
    // The kernel's own walk by frame pointer, from the instruction pointer on. In code without
    // frame pointers it is garbage.
    std::span<const uint64_t> chain;
    ManagedStack managed;
    size_t red_zone = 0; // the bytes of `stack` that lie below the stack pointer
    StackPiece interrupted;
    bool is_copy_full = true; // it ends at its limit, and not at the top of the stack
};

// Where a stack goes on in another.
struct StackSwitch {
    uint64_t sp = 0; // of the managed frame that called native code, or that a signal interrupted
    bool is_managed = false; // which of the two
};

// Replaces `frames` with the stack, leaf first, and says why it ends. Garbage ends the stack, and
// no frame is ever a guess.
perfattach_stack_end unwind(const UserState &state, CodeMap &code, std::vector<RawFrame> &frames,
                            StackSwitch *cut_at = nullptr);

// The same from the kernel's chain alone, which is at most `limit` long, as far as it stays in
// code.
perfattach_stack_end frame_pointer_stack(std::span<const uint64_t> chain, size_t limit,
                                         CodeMap &code, std::vector<RawFrame> &frames);

} // namespace perfattach
