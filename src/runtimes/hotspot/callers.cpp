// SPDX-License-Identifier: MIT
#include "runtimes/hotspot/callers.hpp"

#include "runtimes/remote_code.hpp"
#include "unwind/inferred_rule.hpp"
#include "unwind/instruction.hpp"

namespace perfattach {
namespace {

// What a call itself takes of the stack.
constexpr uint64_t call_size = on_arm64 ? 0 : 8;

void add_guess(std::vector<JavaCursor> &guesses, const std::optional<JavaCursor> &guess) {
    if (guess) {
        guesses.push_back(*guess);
    }
}

} // namespace

uint64_t CallerGuesses::in_register(uint8_t number) const {
    return at_.arrival == Arrival::interrupt && registers_.has(number) ? registers_[number] : 0;
}

uint64_t CallerGuesses::address_at(uint64_t slot) const {
    return without_signature(stack_.word(slot).value_or(0));
}

std::optional<JavaCursor> CallerGuesses::by_size(uint64_t frame_size, Arrival arrival) const {
    const uint64_t end = at_.sp + frame_size;
    const auto fp = stack_.word(end - 16);
    return fp && stack_.holds(end - 8, 8)
               ? std::optional(JavaCursor{address_at(end - 8), end, *fp, arrival})
               : std::nullopt;
}

std::optional<JavaCursor> CallerGuesses::by_record(Arrival arrival) const {
    return by_size(at_.fp + 16 - at_.sp, arrival);
}

// The code has moved the stack pointer down by `depth`, and changed no other register.
JavaCursor CallerGuesses::without_frame(uint64_t depth, Arrival arrival) const {
    return {on_arm64 ? without_signature(in_register(reg::return_address))
                     : address_at(at_.sp + depth),
            at_.sp + depth + call_size, at_.fp, arrival};
}

std::optional<JavaCursor> CallerGuesses::in_prologue(const CodeBlob &blob, CodeSource &code) const {
    constexpr uint64_t longest_prologue = 96;
    if (at_.pc <= blob.verified_entry) {
        return without_frame(0, Arrival::java_call);
    }
    uint64_t address =
        at_.pc - blob.osr_entry < longest_prologue ? blob.osr_entry : blob.verified_entry;
    uint64_t depth = 0;
    bool has_saved_fp = false;
    bool has_changed_fp = false;
    while (address < at_.pc && at_.pc - address < longest_prologue) {
        const uint8_t *bytes = code.code_at(address);
        const Instruction next = bytes ? instructions().decode(bytes) : Instruction();
        address += next.length;
        depth -= next.sp_change;
        has_saved_fp |= next.stores && next.transfers[0].which == reg::fp;
        has_changed_fp |= next.fp_from_sp;
        if (next.length == 0 || (has_saved_fp && depth + call_size >= blob.frame_size)) {
            return std::nullopt;
        }
    }
    if (address != at_.pc) {
        return std::nullopt;
    }
    return has_changed_fp ? by_size(depth + call_size, Arrival::java_call)
                          : without_frame(depth, Arrival::java_call);
}

// Follows the code to a return.
std::optional<JavaCursor> CallerGuesses::by_instructions(CodeSource &code, int most_instructions,
                                                         Arrival arrival) const {
    const auto rule =
        inferred_rule(code, at_.pc, at_.arrival != Arrival::interrupt, most_instructions);
    if (!rule || rule->kind != FrameRule::Kind::inferred) {
        return std::nullopt;
    }
    const auto from_registers = [&](const Recovery &recovery) {
        return (recovery.base == reg::fp ? at_.fp : at_.sp) + recovery.offset;
    };
    JavaCursor caller = without_frame(0, arrival);
    caller.sp = from_registers(rule->cfa);
    for (const Recovery &saved : rule->registers) {
        const uint64_t slot =
            saved.base == reg::cfa ? caller.sp + saved.offset : from_registers(saved);
        if (saved.target == reg::return_address) {
            caller.pc = address_at(slot);
        } else if (saved.target == reg::fp) {
            caller.fp = stack_.word(slot).value_or(0);
        }
    }
    return caller;
}

std::vector<JavaCursor> CallerGuesses::of_compiled(const CodeBlob &blob) const {
    constexpr int longest_epilogue = 8;
    RemoteCode code(vm_.memory, blob.code_start, blob.code_end);
    std::vector<JavaCursor> guesses;
    add_guess(guesses, in_prologue(blob, code));
    add_guess(guesses, by_instructions(code, longest_epilogue, Arrival::java_call));
    add_guess(guesses, by_size(blob.frame_size, Arrival::java_call));
    // The stubs at a method's end that only jump on: to an interpreted callee, or to a safepoint.
    guesses.push_back(without_frame(0, Arrival::java_call));
    return guesses;
}

// A method's entry gets its caller's stack pointer in a register. On x86-64 it holds the return
// address in rax while it pushes its locals. A return goes through rbx and r13.
std::vector<JavaCursor> CallerGuesses::of_transition() const {
    constexpr uint8_t rax = 0;
    constexpr uint8_t rbx = 3;
    const uint64_t callers_sp = in_register(on_arm64 && vm_.layout.version >= 19 ? 19 : 13);
    const uint64_t top = without_frame(0, Arrival::java_call).pc;
    const auto exactly = [&](uint64_t pc, uint64_t sp) {
        return JavaCursor{pc, sp, at_.fp, Arrival::java_call, true};
    };
    std::vector<JavaCursor> guesses{exactly(top, callers_sp)};
    if (!on_arm64) {
        guesses.insert(guesses.end(),
                       {exactly(in_register(rax), callers_sp),
                        exactly(address_at(at_.sp + 8), callers_sp), exactly(top, in_register(rbx)),
                        exactly(in_register(13), in_register(rbx)), exactly(top, at_.sp + 8)});
    }
    constexpr uint64_t largest_fixed_part = 112;
    if (auto caller = by_record(Arrival::java_call);
        caller && at_.fp - at_.sp <= largest_fixed_part) {
        caller->is_sp_exact = true;
        for (const uint64_t sp :
             {callers_sp, stack_.word(at_.fp + interpreted::callers_sp).value_or(0)}) {
            caller->sp = sp;
            guesses.push_back(*caller);
        }
    }
    if (on_arm64) {
        guesses.push_back(without_frame(0, Arrival::java_call));
    }
    return guesses;
}

std::vector<JavaCursor> CallerGuesses::of_stub(const CodeBlob &blob) const {
    constexpr int longest_path = 256;
    constexpr uint64_t largest_frame = 8 << 10;
    RemoteCode code(vm_.memory, blob.code_start, blob.code_end);
    const bool is_leaf = at_.arrival == Arrival::interrupt;
    const auto by_fixed_size =
        blob.frame_size != 0 ? by_size(blob.frame_size, Arrival::other_call) : std::nullopt;
    std::vector<JavaCursor> guesses;
    if (!is_leaf) {
        add_guess(guesses, by_fixed_size);
    }
    std::optional<JavaCursor> inferred = by_instructions(code, longest_path, Arrival::other_call);
    add_guess(guesses, inferred);
    if (is_leaf) {
        guesses.push_back(without_frame(0, Arrival::other_call));
        add_guess(guesses, by_fixed_size);
    }
    if (at_.fp - at_.sp < largest_frame) {
        add_guess(guesses, by_record(Arrival::other_call));
        // The barrier at a method's entry keeps a word between its record and the return address.
        guesses.push_back({address_at(at_.fp + 16), at_.fp + 24, stack_.word(at_.fp).value_or(0),
                           Arrival::other_call});
    }
    // The stub that unwinds for an exception has only the return address, and perhaps padding.
    if (!on_arm64) {
        guesses.insert(guesses.end(), {without_frame(0, Arrival::java_call),
                                       without_frame(8, Arrival::java_call)});
    }
    // While an adapter has the VM patch its caller, it keeps the stack pointer in r13.
    if (constexpr uint8_t r13 = 13;
        blob.kind == CodeBlob::Kind::adapter && !on_arm64 && registers_.has(r13)) {
        guesses.push_back({address_at(registers_[r13]), registers_[r13] + 8, at_.fp});
    }
    if (inferred) {
        // C1 pushes the two arguments of its subtype check.
        guesses.push_back({inferred->pc, inferred->sp + 16, inferred->fp, inferred->arrival});
        // The VM itself calls a few stubs.
        inferred->may_be_native = true;
        guesses.push_back(*inferred);
    }
    return guesses;
}

} // namespace perfattach
