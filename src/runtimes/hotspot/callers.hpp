// SPDX-License-Identifier: MIT
#pragma once

#include "runtimes/hotspot/code_cache.hpp"
#include "unwind/code_file.hpp"
#include "unwind/registers.hpp"
#include "unwind/stack_copy.hpp"

namespace perfattach {

// How a walk has got to a frame.
enum class Arrival : uint8_t {
    interrupt, // it is the leaf, and has all its registers
    java_call, // at a call of a Java method, which the VM has described
    other_call,
};

// Where a frame of generated code is.
struct JavaCursor {
    uint64_t pc = 0;
    uint64_t sp = 0;
    uint64_t fp = 0; // compiled code saves it, but may keep anything in it
    Arrival arrival = Arrival::java_call;
    bool is_sp_exact = false;   // it is the one that an interpreted frame has noted for its call
    bool may_be_native = false; // and not generated
};

// The slots of an interpreted frame, from its frame pointer.
namespace interpreted {
inline constexpr int64_t callers_sp = -8;
inline constexpr int64_t sp_at_call = -16; // 0 unless it is calling a Java method
inline constexpr int64_t method = -24;
inline constexpr int64_t bytecode = on_arm64 ? -72 : -64;
inline constexpr uint8_t bytecode_register = on_arm64 ? 22 : 13;
} // namespace interpreted

// Lists where the caller of a frame may be, the likeliest first. HotSpot has no unwind tables, and
// its stubs keep to no one convention, so each must be checked.
class CallerGuesses {
public:
    // `registers` are those of the first frame.
    CallerGuesses(VmReading &vm, const Registers &registers, const StackCopy &stack,
                  const JavaCursor &at)
        : vm_(vm), registers_(registers), stack_(stack), at_(at) {}

    // These return nullopt if the caller is outside the copy.
    std::optional<JavaCursor> by_size(uint64_t frame_size, Arrival arrival) const;
    std::optional<JavaCursor> by_record(Arrival arrival) const;

    // For a leaf, whose frame may be half built.
    std::optional<JavaCursor> of_compiled(const CodeBlob &blob) const;
    std::optional<JavaCursor> of_undescribed_call(const CodeBlob &blob, CodeSource &code) const;
    // For a leaf in the interpreter that has no frame yet, or no more.
    std::vector<JavaCursor> of_interpreter() const;
    std::vector<JavaCursor> of_adapter(const CodeBlob &blob) const;
    std::vector<JavaCursor> of_stub(const CodeBlob &blob) const;

private:
    uint64_t in_register(uint8_t number) const;
    uint8_t sp_register() const;
    JavaCursor exactly(uint64_t pc, uint64_t sp) const;
    std::vector<JavaCursor> at_entry(uint64_t callers_sp) const;
    bool will_copy_sp(const CodeBlob &blob) const;
    uint64_t bytes_below_frame(CodeSource &code) const;
    uint64_t address_at(uint64_t slot) const;
    JavaCursor without_frame(uint64_t depth, Arrival arrival) const;
    std::optional<JavaCursor> in_prologue(const CodeBlob &blob, CodeSource &code) const;
    std::optional<JavaCursor> by_instructions(CodeSource &code, int most_instructions,
                                              Arrival arrival) const;

    VmReading &vm_;
    const Registers &registers_;
    const StackCopy &stack_;
    const JavaCursor &at_;
};

} // namespace perfattach
