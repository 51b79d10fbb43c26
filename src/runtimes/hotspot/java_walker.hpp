// SPDX-License-Identifier: MIT
#pragma once

#include "runtimes/hotspot/callers.hpp"
#include "runtimes/hotspot/methods.hpp"
#include "unwind/unwinder.hpp"

namespace perfattach {

// Steps through one sample's frames in a VM's generated code. A frame is added only if the VM's
// tables confirm it: a compiled one is at a described call, and an interpreted one is at a bytecode
// of its method.
class JavaWalker final : public FrameWalker {
public:
    using IsCode = std::function<bool(uint64_t address)>;

    JavaWalker(VmReading &vm, CodeCache &code, JavaMethods &methods, IsCode is_code)
        : vm_(vm), code_(code), methods_(methods), is_code_(std::move(is_code)) {}

    std::optional<perfattach_stack_end> walk(Registers &registers, const StackCopy &stack,
                                             std::vector<RawFrame> &frames) override;

private:
    struct Step {
        SharedName name;                 // null for native code
        std::vector<JavaCursor> callers; // the likeliest first
        bool is_certain = false;         // of its only caller
        // Why the stack ends here, if no caller is confirmed.
        perfattach_stack_end end = PERFATTACH_STACK_CUT_BAD_FRAME;

        static Step to(SharedName name, const std::optional<JavaCursor> &caller);
        // Returns nullopt without a name.
        static std::optional<Step> guessed(SharedName name,
                                           const std::optional<JavaCursor> &caller);
    };

    // Each returns nullopt unless there is a frame at the cursor.
    std::optional<Step> examine(const JavaCursor &at);
    std::optional<Step> examine_compiled(JavaCursor at, CodeBlob &blob);
    std::optional<Step> examine_interpreter(const JavaCursor &at, const CodeBlob &blob);
    std::optional<Step> examine_interpreted(const JavaCursor &at);
    std::optional<Step> examine_stub(const JavaCursor &at, const CodeBlob &blob);

    bool is_confirmed(const JavaCursor &callee, const JavaCursor &at, int depth);
    std::optional<uint64_t> sp_at_call(uint64_t fp) const;
    bool is_interpreted_frame(const JavaCursor &at);
    CallerGuesses guesses(const JavaCursor &at) const { return {vm_, *registers_, *stack_, at}; }

    VmReading &vm_;
    CodeCache &code_;
    JavaMethods &methods_;
    IsCode is_code_;
    // During a walk.
    const Registers *registers_ = nullptr;
    const StackCopy *stack_ = nullptr;
};

} // namespace perfattach
