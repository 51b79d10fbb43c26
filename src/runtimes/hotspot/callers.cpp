// SPDX-License-Identifier: MIT
#include "runtimes/hotspot/callers.hpp"

#include "runtimes/remote_code.hpp"
#include "unwind/inferred_rule.hpp"
#include "unwind/instruction.hpp"

#include <algorithm>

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
        const Instruction next = instruction_at(code, address);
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

// A barrier's slow path saves registers below the frame, and other code pushes a few words. Each
// raises the stack pointer again soon, and only an epilogue raises it further.
uint64_t CallerGuesses::bytes_below_frame(CodeSource &code) const {
    using Flow = Instruction::Flow;
    constexpr int longest_path = 192;
    int64_t height = 0;
    int64_t highest = 0;
    uint64_t address = at_.pc;
    for (int i = 0; i < longest_path; i++) {
        const Instruction next = instruction_at(code, address);
        const bool loads_fp = !next.stores && next.transfers[0].which == reg::fp;
        // On x86-64 the instruction before the pop has freed the frame.
        if (loads_fp && !on_arm64 && next.sp_change != 0) {
            break;
        }
        highest = std::max(highest, height);
        if (loads_fp || next.loses_sp || next.flow == Flow::unknown || next.flow == Flow::leave) {
            break;
        }
        height += next.sp_change;
        address += next.flow == Flow::jump ? next.distance : next.length;
    }
    return highest;
}

std::optional<JavaCursor> CallerGuesses::of_undescribed_call(const CodeBlob &blob,
                                                             CodeSource &code) const {
    return by_size(blob.frame_size + bytes_below_frame(code), Arrival::java_call);
}

// A wrong guess can find stale frames that confirm it, so only the best one is made.
std::optional<JavaCursor> CallerGuesses::of_compiled(const CodeBlob &blob) const {
    constexpr int longest_epilogue = 8;
    RemoteCode code(vm_.memory, blob.code_start, blob.code_end);
    if (at_.pc >= blob.stubs) {
        return without_frame(0, Arrival::java_call);
    }
    auto caller = in_prologue(blob, code);
    caller = caller ? caller : by_instructions(code, longest_epilogue, Arrival::java_call);
    return caller ? caller : of_undescribed_call(blob, code);
}

// An interpreted method gets its caller's stack pointer in this register.
uint8_t CallerGuesses::sp_register() const {
    return on_arm64 && vm_.layout.version >= 19 ? 19 : 13;
}

JavaCursor CallerGuesses::exactly(uint64_t pc, uint64_t sp) const {
    return {pc, sp, at_.fp, Arrival::java_call, true};
}

// On x86-64 an entry holds the return address in rax while it moves the stack pointer.
std::vector<JavaCursor> CallerGuesses::at_entry(uint64_t callers_sp) const {
    std::vector<JavaCursor> guesses{exactly(without_frame(0, Arrival::java_call).pc, callers_sp)};
    if (!on_arm64) {
        guesses.push_back(exactly(in_register(reg::result), callers_sp));
    }
    return guesses;
}

std::vector<JavaCursor> CallerGuesses::of_interpreter() const {
    constexpr uint64_t largest_fixed_part = 112;
    const uint64_t callers_sp = in_register(sp_register());
    std::vector<JavaCursor> guesses;
    // The record may be that of a frame that is being built.
    if (auto caller = by_record(Arrival::java_call);
        caller && at_.fp - at_.sp <= largest_fixed_part &&
        (at_.fp + interpreted::sp_at_call < at_.sp ||
         stack_.word(at_.fp + interpreted::sp_at_call) == 0)) {
        const uint64_t slot = at_.fp + interpreted::callers_sp;
        caller->sp = slot >= at_.sp ? stack_.word(slot).value_or(0) : callers_sp;
        caller->is_sp_exact = true;
        guesses.push_back(*caller);
    }
    std::ranges::copy(at_entry(callers_sp), std::back_inserter(guesses));
    if (on_arm64) {
        guesses.push_back(without_frame(0, Arrival::java_call));
        return guesses;
    }
    // After the push of the frame pointer; and then the steps of a return, through rbx and r13.
    constexpr uint8_t rbx = 3;
    const uint64_t top = address_at(at_.sp);
    guesses.insert(guesses.end(),
                   {exactly(address_at(at_.sp + 8), callers_sp), exactly(top, in_register(rbx)),
                    exactly(callers_sp, in_register(rbx)), exactly(top, at_.sp + 8)});
    return guesses;
}

// Whether the adapter has yet to copy the stack pointer to its register, before it jumps on.
bool CallerGuesses::will_copy_sp(const CodeBlob &blob) const {
    constexpr int longest_adapter = 512;
    RemoteCode code(vm_.memory, blob.code_start, blob.code_end);
    uint64_t address = at_.pc;
    for (int i = 0; i < longest_adapter; i++) {
        const uint8_t *bytes = code.code_at(address);
        const Instruction next = bytes ? instructions().decode(bytes) : Instruction();
        if (next.length == 0 || next.flow == Instruction::Flow::unknown ||
            next.flow == Instruction::Flow::leave) {
            break;
        }
        uint32_t word = 0;
        std::memcpy(&word, bytes, sizeof word);
        // mov xN, sp; or mov %rsp, %r13; or lea 8(%rsp), %r13
        if (on_arm64 ? word == (0x910003e0 | sp_register())
                     : (word & 0xffffff) == 0xec8b4c || word == 0x246c8d4c) {
            return true;
        }
        address += next.length;
    }
    return false;
}

std::vector<JavaCursor> CallerGuesses::of_adapter(const CodeBlob &blob) const {
    if (at_.arrival == Arrival::interrupt && !will_copy_sp(blob)) {
        return at_entry(in_register(sp_register()));
    }
    if (at_.arrival == Arrival::interrupt) {
        return {without_frame(0, Arrival::java_call), exactly(in_register(reg::result), at_.sp)};
    }
    // While it has the VM patch its caller, it keeps the stack pointer in r13, or has a record.
    constexpr uint8_t r13 = 13;
    std::vector<JavaCursor> guesses;
    if (on_arm64) {
        add_guess(guesses, by_record(Arrival::java_call));
    } else if (registers_.has(r13)) {
        guesses.push_back({address_at(registers_[r13]), registers_[r13] + 8, at_.fp});
    }
    return guesses;
}

std::vector<JavaCursor> CallerGuesses::of_stub(const CodeBlob &blob) const {
    constexpr int longest_path = 256;
    constexpr uint64_t largest_frame = 8 << 10;
    RemoteCode code(vm_.memory, blob.code_start, blob.code_end);
    const bool is_leaf = at_.arrival == Arrival::interrupt;
    std::vector<JavaCursor> guesses;
    if (!is_leaf && blob.frame_size != 0) {
        add_guess(guesses, by_size(blob.frame_size, Arrival::other_call));
    }
    std::optional<JavaCursor> inferred = by_instructions(code, longest_path, Arrival::other_call);
    if (inferred) {
        // The VM itself calls a few stubs.
        inferred->may_be_native = true;
        guesses.push_back(*inferred);
    } else if (is_leaf && (blob.frame_size == 0 || at_.pc == blob.code_start)) {
        guesses.push_back(without_frame(0, Arrival::other_call));
    }
    if (at_.fp - at_.sp < largest_frame) {
        add_guess(guesses, by_record(Arrival::other_call));
        // The barrier at a method's entry keeps a word between its record and the return address.
        guesses.push_back({address_at(at_.fp + 16), at_.fp + 24, stack_.word(at_.fp).value_or(0),
                           Arrival::other_call});
    }
    // The stub that unwinds for an exception has only the return address, and perhaps padding.
    if (!on_arm64 && blob.has_in_name("unwind_exception")) {
        guesses.insert(guesses.end(), {without_frame(0, Arrival::java_call),
                                       without_frame(8, Arrival::java_call)});
    }
    return guesses;
}

} // namespace perfattach
