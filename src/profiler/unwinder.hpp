// SPDX-License-Identifier: MIT
#pragma once

#include "binary/call_frame_info.hpp"

#include <perfattach/profile.h>

#include <cstdint>
#include <optional>
#include <span>
#include <vector>

namespace perfattach {

// Whether this architecture has CFI unwinding. Without it, only frame_pointer_stack() is used.
#if defined(__x86_64__) || defined(__aarch64__)
inline constexpr bool can_unwind = true;
#else
inline constexpr bool can_unwind = false;
#endif

inline constexpr size_t max_user_frames = 1024;

// A 64-bit thread's user registers.
struct Registers {
    // What to put in perf_event_attr::sample_regs_user for from_perf().
    static uint64_t perf_mask();
    static Registers from_perf(std::span<const uint64_t> values);
    // The kernel's struct pt_regs: 21 words on x86-64, and the first 34 on arm64.
    static Registers from_pt_regs(std::span<const uint64_t> words);
};

// Where an executable address lies.
struct Code {
    CallFrameInfo *rules = nullptr; // null for code with no file, as from a JIT
    uint64_t address = 0;           // in the binary's own tables
};

// The sampled process's executable mappings.
class CodeMap {
public:
    // Empty if no code is mapped there.
    virtual std::optional<Code> find(uint64_t address) = 0;

protected:
    ~CodeMap() = default;
};

struct RawFrame {
    uint64_t address;
    bool is_return; // it follows a call, so the code that it stands for is just before it
};

// What a sample holds of a user stack.
struct UserState {
    Registers registers;
    // From the stack pointer upwards. It can hold secrets, and goes nowhere else.
    std::span<const std::byte> stack;
    // The kernel's own walk by frame pointer, from the instruction pointer on. In code without
    // frame pointers it is garbage.
    std::span<const uint64_t> chain;
};

// Replaces `frames` with the stack, leaf first, and says why it ends. Garbage ends the stack, and
// no frame is ever a guess.
perfattach_stack_end unwind(const UserState &state, CodeMap &code, std::vector<RawFrame> &frames);

// The same from the kernel's chain alone, which is at most `limit` long, as far as it stays in
// code.
perfattach_stack_end frame_pointer_stack(std::span<const uint64_t> chain, size_t limit,
                                         CodeMap &code, std::vector<RawFrame> &frames);

} // namespace perfattach
