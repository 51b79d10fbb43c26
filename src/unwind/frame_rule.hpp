// SPDX-License-Identifier: MIT
#pragma once

#include <compare>
#include <cstdint>
#include <vector>

namespace perfattach {

enum class Architecture : uint8_t { x86_64, arm64, other };

#if defined(__x86_64__) && defined(__LP64__)
inline constexpr Architecture this_machine = Architecture::x86_64;
#elif defined(__AARCH64EL__) && defined(__LP64__)
inline constexpr Architecture this_machine = Architecture::arm64;
#else
inline constexpr Architecture this_machine = Architecture::other;
#endif
inline constexpr bool on_arm64 = this_machine == Architecture::arm64;

// Registers are identified by their DWARF numbers.
namespace reg {
inline constexpr uint8_t result = 0;
inline constexpr uint8_t fp = on_arm64 ? 29 : 6;
inline constexpr uint8_t sp = on_arm64 ? 31 : 7;
inline constexpr uint8_t pc = on_arm64 ? 32 : 16;
inline constexpr uint8_t return_address = on_arm64 ? 30 : pc;
inline constexpr uint8_t count = pc + 1;
// The canonical frame address: the stack pointer as it was just before the call.
inline constexpr uint8_t cfa = count;
} // namespace reg

// One step of a DWARF expression.
struct Operation {
    uint8_t code;
    uint64_t first;
    uint64_t second;

    auto operator<=>(const Operation &) const = default;
};

// How to recover one register of the caller.
struct Recovery {
    uint8_t target = reg::cfa;
    uint8_t base = reg::sp;
    bool is_saved = false;  // the result is the address of the value
    uint8_t operations = 0; // how many; with 0, the result is base + offset
    int32_t offset = 0;     // with operations, their start in FrameRule::operations

    auto operator<=>(const Recovery &) const = default;
};

// How to get from the code at one address to its caller.
struct FrameRule {
    enum class Kind : uint8_t {
        frame_pointer, // nothing better is known
        stated,        // by CFI, or by the kernel's layout of a signal frame
        inferred,      // from the instructions that lead to a return
        outermost,
        unknown, // no rule, and the frame pointer is not this frame's
        broken,
    };

    Kind kind = Kind::frame_pointer;
    // The caller was interrupted, so its address is exact and it may be on another stack.
    bool is_signal = false;
    // A frame can return here: the address follows a call, or a runtime is known to push it.
    bool is_return_site = true;
    // A return address that no call pushed, so it is looked up as it is, not one byte earlier.
    bool is_planted = false;
    // With a null frame pointer, this is the root of a thread, or of a managed stack.
    bool may_be_root = false;
    // This is just after clone(), so a thread whose result register is 0 has no callers.
    bool may_be_new_thread = false;
    // The code runs on stacks that its runtime allocates and moves, and calls native code on the
    // thread's own stack. Each function that makes a call keeps a frame record.
    bool is_managed = false;
    // The frame's size is not known, so neither is the caller's stack pointer.
    bool loses_sp = false;
    uint8_t return_register = reg::return_address;
    // The offset from the CFA of the frame record: the caller's frame pointer and the return
    // address, side by side. 0 if there is none.
    int32_t record_offset = 0;
    Recovery cfa;
    std::vector<Recovery> registers; // those that the frame has changed
    std::vector<Operation> operations;

    bool operator==(const FrameRule &) const = default;
};

} // namespace perfattach
