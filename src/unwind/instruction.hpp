// SPDX-License-Identifier: MIT
#pragma once

#include "unwind/frame_rule.hpp"

#include <array>
#include <cstdint>

namespace perfattach {

// What a machine instruction does to the flow of control and to the stack frame.
struct Instruction {
    enum class Flow : uint8_t {
        next,
        call,
        branch, // to `distance` from its start, or on to the next instruction
        jump,
        leave, // a return, or a jump to another function
        unknown,
    };

    // A register that is stored to or loaded from the stack.
    struct Transfer {
        uint8_t which = reg::cfa; // none
        int64_t offset = 0;       // from the stack pointer as it is after `sp_from_fp`
    };

    Flow flow = Flow::next;
    uint8_t length = 0;
    int64_t distance = 0;

    // These take effect in this order.
    bool loses_sp = false; // sets the stack pointer to a value that is not tracked
    bool sp_from_fp = false;
    bool stores = false;
    std::array<Transfer, 2> transfers{};
    int64_t sp_change = 0;
    bool fp_from_sp = false;
    int64_t fp_offset = 0;
    // The frame pointer was saved just before, so this is the end of a prologue.
    bool completes_record = false;
};

// One architecture's decoder. Each function may read CodeFile::margin bytes on either side.
struct InstructionSet {
    Instruction (*decode)(const uint8_t *code);
    bool (*follows_call)(const uint8_t *code);
    // The offset from `code` to the target of the preceding call, or 0 unless that call is direct.
    int64_t (*call_distance)(const uint8_t *code);
    // Whether a system call ended at most three short instructions before.
    bool (*follows_system_call)(const uint8_t *code);
    // Whether the frame pointer was zeroed just before, as ABIs ask of the outermost frame.
    bool (*follows_fp_reset)(const uint8_t *code);
    // Whether `code` is in, or just after, the two instructions that call rt_sigreturn.
    bool (*is_sigreturn)(const uint8_t *code);
    // Whether `code` is the return address that glibc's makecontext() puts below a first function.
    bool (*is_context_exit)(const uint8_t *code);
};

extern const InstructionSet x86_64_instructions;
extern const InstructionSet arm64_instructions;

inline const InstructionSet &instructions() {
    return on_arm64 ? arm64_instructions : x86_64_instructions;
}

} // namespace perfattach
