// SPDX-License-Identifier: MIT
#include "runtimes/hotspot/java_walker.hpp"

#include "runtimes/hotspot/scopes.hpp"
#include "runtimes/remote_code.hpp"
#include "unwind/instruction.hpp"

#include <algorithm>

namespace perfattach {

JavaWalker::Step JavaWalker::Step::to(SharedName name, const std::optional<JavaCursor> &caller) {
    return caller ? Step{std::move(name), {*caller}, true}
                  : Step{std::move(name), {}, false, PERFATTACH_STACK_CUT_BY_COPY};
}

std::optional<JavaWalker::Step> JavaWalker::Step::guessed(SharedName name,
                                                          const std::optional<JavaCursor> &caller) {
    Step step = to(std::move(name), caller);
    step.is_certain = false;
    return step.name ? std::optional(std::move(step)) : std::nullopt;
}

std::optional<perfattach_stack_end> JavaWalker::walk(Registers &registers, const StackCopy &stack,
                                                     std::vector<RawFrame> &frames) {
    registers_ = &registers;
    stack_ = &stack;
    JavaCursor at{frames.back().address, frames.back().sp,
                  registers.has(reg::fp) ? registers[reg::fp] : 0,
                  frames.back().is_return ? Arrival::other_call : Arrival::interrupt};
    std::optional<Step> step = examine(at);
    if (!step) {
        return PERFATTACH_STACK_CUT_BAD_FRAME;
    }
    frames.back().name = step->name;
    for (;;) {
        constexpr int confirming_frames = 2;
        const auto caller = std::ranges::find_if(step->callers, [&](const JavaCursor &each) {
            return step->is_certain ? each.sp > at.sp : is_confirmed(at, each, confirming_frames);
        });
        if (caller == step->callers.end()) {
            return step->end;
        }
        if (frames.size() >= max_user_frames) {
            return PERFATTACH_STACK_CUT_BY_DEPTH;
        }
        at = *caller;
        if (step = examine(at); !step) {
            return PERFATTACH_STACK_CUT_BAD_FRAME;
        }
        if (!step->name) {
            registers = {};
            registers.set(reg::pc, at.pc);
            registers.set(reg::sp, at.sp);
            registers.set(reg::fp, at.fp);
            return std::nullopt;
        }
        frames.push_back({at.pc, true, at.sp, step->name});
    }
}

// A stale return address can pass for a frame, but its callers will hardly fit as well.
// NOLINTNEXTLINE(misc-no-recursion): `depth` bounds it.
bool JavaWalker::is_confirmed(const JavaCursor &callee, const JavaCursor &at, int depth) {
    // An adapter may have raised the stack pointer by the return address, or lowered it.
    constexpr uint64_t largest_frame = 1 << 20;
    const auto step = at.sp + 16 - callee.sp < largest_frame ? examine(at) : std::nullopt;
    if (!step || !step->name || step->end != PERFATTACH_STACK_CUT_BAD_FRAME ||
        (depth == 0 && step->is_certain)) {
        return step.has_value();
    }
    // NOLINTNEXTLINE(readability-use-anyofallof): a lambda would be recursive too.
    for (const JavaCursor &caller : step->callers) {
        if (depth > 0 && is_confirmed(at, caller, depth - 1)) {
            return true;
        }
    }
    return false;
}

std::optional<JavaWalker::Step> JavaWalker::examine(const JavaCursor &at) {
    if (!code_.contains(vm_, at.pc)) {
        return at.may_be_native && is_code_(at.pc) ? std::optional(Step()) : std::nullopt;
    }
    CodeBlob *blob = code_.find(vm_, at.pc);
    if (!blob) {
        return std::nullopt;
    }
    switch (blob->kind) {
    case CodeBlob::Kind::compiled:
        return examine_compiled(at, *blob);
    case CodeBlob::Kind::interpreter:
        return examine_interpreter(at, *blob);
    default:
        return examine_stub(at, *blob);
    }
}

std::optional<JavaWalker::Step> JavaWalker::examine_compiled(JavaCursor at, CodeBlob &blob) {
    if (at.arrival == Arrival::interrupt) {
        SharedName name = at.pc >= blob.stubs ? stub_name("nmethod stubs")
                                              : Scopes(vm_, methods_, blob).near(at.pc);
        return Step::guessed(std::move(name), guesses(at).of_compiled(blob));
    }
    if (std::ranges::count(blob.deopt_handlers, at.pc) != 0) {
        at.pc = without_signature(stack_->word(at.sp + blob.original_pc_slot).value_or(0));
    }
    const uint64_t offset = at.pc - blob.code_start;
    if (offset >= blob.code_end - blob.code_start || blob.frame_size == 0) {
        return std::nullopt;
    }
    const auto caller = guesses(at).by_size(blob.frame_size, Arrival::java_call);
    if (const auto known = blob.call_sites.find(offset); known != blob.call_sites.end()) {
        return Step::to(known->second, caller);
    }
    Scopes scopes(vm_, methods_, blob);
    if (SharedName name = scopes.at_call(at.pc)) {
        code_.add_call_site(blob, offset, name);
        return Step::to(std::move(name), caller);
    }
    // Calls that cannot stop for a collection are not described, nor those of a native method.
    RemoteCode code(vm_.memory, blob.code_start, blob.code_end);
    const uint8_t *bytes = code.code_at(at.pc);
    const bool is_native = blob.pc_descs == blob.pc_descs_end;
    SharedName name = (at.arrival == Arrival::other_call || is_native) && bytes &&
                              instructions().follows_call(bytes)
                          ? scopes.near(at.pc - 1)
                          : nullptr;
    if (name && is_native) {
        code_.add_call_site(blob, offset, name);
        return Step::to(std::move(name), caller);
    }
    return Step::guessed(std::move(name), guesses(at).of_undescribed_call(blob, code));
}

// From 22 on it is in words from the frame pointer.
std::optional<uint64_t> JavaWalker::sp_at_call(uint64_t fp) const {
    const auto word = stack_->word(fp + interpreted::sp_at_call);
    return word && static_cast<int64_t>(*word) < 0 ? fp + (8 * *word) : word;
}

// Compiled code leaves the frame pointer alone if it has no use for it. So it may be that of a
// frame further up, which is then in the middle of a call.
std::optional<JavaWalker::Step> JavaWalker::examine_interpreter(const JavaCursor &at,
                                                                const CodeBlob &blob) {
    constexpr uint64_t smallest_frame = 16;
    const auto call_sp = at.fp % 8 == 0 && at.fp > at.sp ? sp_at_call(at.fp) : std::nullopt;
    const bool is_own = call_sp && (at.arrival == Arrival::java_call
                                        ? !at.is_sp_exact || on_arm64 || *call_sp == at.sp
                                        : *call_sp == 0 || *call_sp < at.sp + smallest_frame);
    std::optional<Step> step = is_own ? examine_interpreted(at) : std::nullopt;
    if (!step && at.arrival == Arrival::interrupt) {
        return Step{blob.name, guesses(at).of_interpreter()};
    }
    if (!call_sp && at.fp > at.sp && at.arrival == Arrival::java_call && !at.is_sp_exact &&
        stack_->lies_beyond(at.fp)) {
        return Step::to(blob.name, std::nullopt);
    }
    return step;
}

std::optional<JavaWalker::Step> JavaWalker::examine_interpreted(const JavaCursor &at) {
    const auto saved = stack_->word(at.fp + interpreted::bytecode);
    if (!saved || at.fp + interpreted::bytecode < at.sp) {
        return std::nullopt;
    }
    const JavaMethod *method =
        methods_.find(vm_, stack_->word(at.fp + interpreted::method).value_or(0));
    if (!method) {
        return std::nullopt;
    }
    // The frame's slot is written only before calls.
    const uint64_t current =
        at.arrival == Arrival::interrupt && registers_->has(interpreted::bytecode_register)
            ? (*registers_)[interpreted::bytecode_register]
            : 0;
    const uint64_t index =
        (current - method->bytecode < method->bytecode_size ? current : *saved) - method->bytecode;
    if (method->bytecode_size != 0 ? index >= method->bytecode_size : index != 0 && *saved != 0) {
        return std::nullopt;
    }
    std::optional<JavaCursor> caller = guesses(at).by_record(Arrival::java_call);
    if (caller) {
        caller->sp = stack_->word(at.fp + interpreted::callers_sp).value_or(0);
    }
    return Step::to(std::make_shared<KnownName>(FrameKind::interpreted, hotspot_runtime,
                                                std::vector{method->line_at(index)}),
                    caller);
}

bool JavaWalker::is_interpreted_frame(const JavaCursor &at) {
    JavaCursor frame = at;
    frame.arrival = Arrival::java_call;
    return examine_interpreted(frame).has_value();
}

std::optional<JavaWalker::Step> JavaWalker::examine_stub(const JavaCursor &at,
                                                         const CodeBlob &blob) {
    const bool is_call_stub = at.pc == code_.call_stub_return(vm_);
    if (is_call_stub || (blob.kind == CodeBlob::Kind::upcall && at.arrival != Arrival::interrupt)) {
        constexpr uint64_t largest_frame = 8 << 10;
        if (at.fp - at.sp > largest_frame) {
            return std::nullopt;
        }
        std::optional<JavaCursor> caller = guesses(at).by_record(Arrival::other_call);
        if (caller) {
            caller->may_be_native = true;
        }
        return Step::to(is_call_stub ? stub_name("call_stub") : blob.name, caller);
    }
    if (at.arrival == Arrival::java_call) {
        // A virtual thread's older frames stay on the heap until it returns to them.
        return blob.has_in_name("continuation")
                   ? std::optional(Step{blob.name, {}, false, PERFATTACH_STACK_CUT_OTHER_STACK})
                   : std::nullopt;
    }
    if (blob.kind == CodeBlob::Kind::adapter) {
        return Step{blob.name, guesses(at).of_adapter(blob)};
    }
    Step step{blob.name, guesses(at).of_stub(blob)};
    // A stub with no frame of its own leaves an interpreted frame's record in the frame pointer.
    if (is_interpreted_frame(at)) {
        std::erase_if(step.callers, [&](const JavaCursor &each) { return each.sp > at.fp; });
    }
    return step;
}

} // namespace perfattach
