// SPDX-License-Identifier: MIT
#include "unwind/unwinder.hpp"

#include "unwind/dwarf_expression.hpp"
#include "unwind/frame_chain.hpp"

namespace perfattach {
namespace {

using Kind = FrameRule::Kind;
using State = Value::State;
// nullopt while the walk continues.
using End = std::optional<perfattach_stack_end>;

constexpr uint64_t record_size = 16;
constexpr uint64_t most_popped = 256;

class Walk {
public:
    Walk(const UserState &state, FrameList &list)
        : state_(state),
          stack_({state.registers[reg::sp] - state.red_zone, state.stack}, state.interrupted),
          list_(list), registers_(state.registers), floor_(state.registers[reg::sp]),
          interrupted_at_(floor_) {}

    // `fallbacks` is the number of attempts left to get past a frame that has no valid rule.
    perfattach_stack_end run(int &fallbacks) { // NOLINT(misc-no-recursion): `fallbacks` bounds it.
        End end;
        bool is_managed = false;
        size_t native_callee_count = 0;
        while (!end) {
            const bool was_managed = std::exchange(is_managed, list_.rule().is_managed);
            if (is_managed && !was_managed && list_.size() > 1 && !by_record_) {
                native_callee_count = list_.size();
            }
            end = step();
        }
        const bool is_at_managed_stack = native_callee_count == list_.size() &&
                                         *end != PERFATTACH_STACK_COMPLETE &&
                                         *end != PERFATTACH_STACK_CUT_BY_DEPTH;
        // On arm64 the kernel's walk can lead a few frames into the stack that was interrupted.
        const bool is_in_interrupted = *end == PERFATTACH_STACK_CUT_BY_COPY && !is_managed &&
                                       !stack_.lies_beyond(interrupted_at_);
        if (list_.last().name) {
            return *end;
        }
        if (is_at_managed_stack || is_in_interrupted || *end == PERFATTACH_STACK_CUT_OTHER_STACK) {
            cut_at = {is_at_managed_stack ? floor_
                      : is_managed        ? 0
                                          : interrupted_at_,
                      is_at_managed_stack};
            return PERFATTACH_STACK_CUT_OTHER_STACK;
        }
        const bool is_stuck =
            *end == PERFATTACH_STACK_CUT_NO_RULE || *end == PERFATTACH_STACK_CUT_BAD_FRAME;
        return is_stuck && !is_managed && find_fallback(fallbacks) ? PERFATTACH_STACK_COMPLETE
                                                                   : *end;
    }

    StackSwitch cut_at;

private:
    // A fallback is accepted only if the walk from it reaches the stack's root.
    template <typename FirstStep>
    bool try_fallback(int &fallbacks, FirstStep first_step) { // NOLINT(misc-no-recursion)
        const size_t size = list_.size();
        fallbacks--;
        if (Walk fallback = *this; fallbacks >= 0 && first_step(fallback) &&
                                   fallback.run(fallbacks) == PERFATTACH_STACK_COMPLETE) {
            return true;
        }
        list_.rewind(size);
        return false;
    }

    // Hand-written code may have wrong CFI or none, or keep its caller's stack pointer where the
    // copy does not reach.
    bool find_fallback(int &fallbacks) { // NOLINT(misc-no-recursion)
        const RawFrame frame = list_.last();
        const uint64_t back = frame.is_return ? 1 : 0;
        const auto code = list_.code().find(frame.address - back);
        // On arm64 a leaf's caller may be only in the link register.
        const bool lacks_link =
            on_arm64 && !frame.is_return && !registers_.has(reg::return_address);
        if (!code || !code->rules || lacks_link) {
            return false;
        }
        // procfs gives no frame pointer for a sleeping thread.
        const FrameRule from_sp =
            registers_.has(reg::fp)
                ? FrameRule{}
                : code->rules->rule_without_fp(code->address + back, frame.is_return);
        const FrameRule rule = code->rules->rule_from_code(code->address + back, frame.is_return);
        for (const FrameRule *each : {&from_sp, &rule}) {
            if ((each->kind == Kind::stated || each->kind == Kind::inferred) &&
                try_fallback(fallbacks, [&](Walk &fallback) {
                    return !fallback.step_by_rule(*each) && !fallback.by_record_;
                })) {
                return true;
            }
        }
        constexpr uint64_t largest_frame = 8 << 10;
        bool is_first = true;
        for (uint64_t slot = floor_ & ~uint64_t{7};
             slot - floor_ + 8 < largest_frame && stack_.holds(slot, 8) && fallbacks > 0;
             slot += 8) {
            const WordKind kind =
                classify_word(without_signature(stack_.word(slot).value_or(0)), *code, back);
            // With no other return address below the root's, no frame can lie between.
            if ((kind == WordKind::caller || (kind == WordKind::root && is_first)) &&
                try_fallback(fallbacks, [&](Walk &fallback) { return fallback.step_to(slot); })) {
                return true;
            }
            is_first &= kind == WordKind::none;
        }
        return false;
    }

    enum class WordKind : uint8_t { none, other, caller, root };

    // Classifies a stack word as a possible return address for a frame in `callee`.
    WordKind classify_word(uint64_t word, const Code &callee, uint64_t back) {
        const auto code = list_.code().find(word - 1);
        if (!code || !code->rules) {
            return code ? WordKind::other : WordKind::none;
        }
        const FrameRule &rule = code->rules->rule(code->address + 1, true);
        if (!rule.is_return_site) {
            return WordKind::none;
        }
        if (rule.kind == Kind::outermost || rule.may_be_root) {
            return WordKind::root;
        }
        return code->rules == callee.rules &&
                       code->rules->is_call_of(code->address + 1, callee.address + back)
                   ? WordKind::caller
                   : WordKind::other;
    }

    // On x86-64 the caller's frame pointer is still in its register, or among the first six pushes.
    std::optional<uint64_t> lowest_record_above(uint64_t slot) {
        std::optional<uint64_t> lowest;
        for (uint64_t push = 0; push <= 6; push++) {
            const uint64_t own = registers_.has(reg::fp) ? registers_[reg::fp] : 0;
            const uint64_t record = push == 0 ? own : stack_.word(slot - (8 * push)).value_or(0);
            if (record > slot && record < lowest.value_or(UINT64_MAX) &&
                classify_word(stack_.word(record + 8).value_or(0), {}, 0) != WordKind::none) {
                lowest = record;
            }
        }
        return lowest;
    }

    // Steps to the return address in `slot`. The frame's effect on the registers is unknown.
    bool step_to(uint64_t slot) {
        const uint64_t address = without_signature(stack_.word(slot).value_or(0));
        const auto record = on_arm64 ? stack_.word(slot - 8) : lowest_record_above(slot);
        if (!list_.add(address, true)) {
            return false;
        }
        registers_ = {};
        registers_.set(reg::pc, address);
        floor_ = slot + 8;
        by_record_ = false;
        if (!on_arm64) {
            registers_.set(reg::sp, floor_);
        }
        if (list_.rule().may_be_root || record) {
            registers_.set(reg::fp, list_.rule().may_be_root ? 0 : record.value_or(0));
        }
        return true;
    }

    // Returns why the walk ends at an address that is not in the stack copy.
    perfattach_stack_end outside_copy(uint64_t address, bool is_managed) const {
        const bool is_on_copied_stack = stack_.lies_beyond(interrupted_at_);
        if (state_.is_copy_full && is_on_copied_stack && stack_.lies_beyond(address)) {
            return PERFATTACH_STACK_CUT_BY_COPY;
        }
        return is_managed || !stack_.holds(interrupted_at_, 1) ? PERFATTACH_STACK_CUT_OTHER_STACK
                                                               : PERFATTACH_STACK_CUT_BAD_FRAME;
    }

    // Adds the caller of the last frame.
    End step() {
        const FrameRule &rule = list_.rule();
        list_.set_sp(floor_);
        if (is_root(rule)) {
            return PERFATTACH_STACK_COMPLETE;
        }
        if (list_.is_full()) {
            return PERFATTACH_STACK_CUT_BY_DEPTH;
        }
        if (list_.has_walker()) {
            return step_by_walker();
        }
        if (rule.kind == Kind::broken) {
            return PERFATTACH_STACK_CUT_BAD_FRAME;
        }
        if (rule.kind == Kind::unknown) {
            return PERFATTACH_STACK_CUT_NO_RULE;
        }
        if (rule.kind != Kind::frame_pointer) {
            return step_by_rule(rule);
        }
        if (rule.is_managed && !state_.registers.has(reg::fp) && !registers_.has(reg::fp)) {
            return step_by_epilogue();
        }
        if (rule.is_managed && has_left_managed_stack()) {
            const perfattach_stack_end end = follow_chain(state_.managed.chain, list_);
            const bool is_full = state_.managed.chain.size() == max_chain_frames;
            return end == PERFATTACH_STACK_CUT_BY_COPY && is_full ? PERFATTACH_STACK_CUT_BY_DEPTH
                                                                  : end;
        }
        return step_by_record(rule.is_managed);
    }

    End step_by_walker() {
        const End end = list_.walk(registers_, stack_);
        if (end) {
            return end == PERFATTACH_STACK_CUT_BY_COPY && !state_.is_copy_full
                       ? PERFATTACH_STACK_CUT_BAD_FRAME
                       : end;
        }
        floor_ = registers_[reg::sp];
        by_record_ = false;
        return list_.add(registers_[reg::pc], true) ? End() : PERFATTACH_STACK_CUT_BAD_FRAME;
    }

    // For managed code in a sample with no frame pointer. An epilogue restores the caller's.
    End step_by_epilogue() {
        const RawFrame frame = list_.last();
        const uint64_t back = frame.is_return ? 1 : 0;
        const auto code = list_.code().find(frame.address - back);
        if (!code || !code->rules) {
            return PERFATTACH_STACK_CUT_NO_RULE;
        }
        FrameRule rule = code->rules->rule_from_code(code->address + back, frame.is_return);
        rule.is_managed = true;
        return rule.kind == Kind::inferred ? step_by_rule(rule) : PERFATTACH_STACK_CUT_NO_RULE;
    }

    bool holds(uint8_t number, uint64_t value) const {
        return registers_.has(number) && registers_[number] == value;
    }

    bool is_root(const FrameRule &rule) const {
        return rule.kind == Kind::outermost || (rule.may_be_root && holds(reg::fp, 0)) ||
               (rule.may_be_new_thread && holds(reg::result, 0));
    }

    // Whether this frame switched from the managed stack to the thread's. It keeps its frame
    // pointer on x86-64, and clears it on arm64.
    bool has_left_managed_stack() const {
        const ManagedStack &managed = state_.managed;
        return !managed.chain.empty() && holds(reg::sp, managed.left_at) &&
               (!managed.record || holds(reg::fp, *managed.record) ||
                (on_arm64 && holds(reg::fp, 0)));
    }

    Value compute(const Recovery &recovery, const FrameRule &rule) const {
        if (recovery.operations != 0) {
            return evaluate(
                std::span(rule.operations).subspan(recovery.offset, recovery.operations),
                registers_, stack_);
        }
        return {registers_.has(recovery.base) ? State::known : State::lost_register,
                registers_[recovery.base] + recovery.offset};
    }

    Value frame_address(const FrameRule &rule) const {
        const Value cfa = compute(rule.cfa, rule);
        // On arm64 a record can be anywhere in its frame, so a step by record loses the stack
        // pointer. The next frame with a rule says where its own record is.
        if (on_arm64 && cfa.state == State::lost_register && rule.record_offset != 0 &&
            registers_.has(reg::fp)) {
            return {State::known, registers_[reg::fp] - rule.record_offset};
        }
        return cfa;
    }

    Value recover(const Recovery &recovery, const FrameRule &rule) const {
        const Value place = compute(recovery, rule);
        if (!place || !recovery.is_saved) {
            return place;
        }
        // Compilers leave a register's rule in force after the epilogue has popped it. Its slot is
        // then below the stack pointer or, if found from the frame pointer, in the caller's frame.
        const bool is_below = place.number < interrupted_at_;
        const bool is_popped =
            recovery.operations == 0
                ? is_below && interrupted_at_ - place.number <= most_popped
                : !rule.is_signal && (is_below || place.number >= registers_[reg::cfa]);
        if (is_popped && recovery.target != reg::pc && registers_.has(recovery.target)) {
            return {State::known, registers_[recovery.target]};
        }
        const auto word = stack_.word(place.number);
        return {word ? State::known : State::outside_copy, word.value_or(place.number)};
    }

    // Sets the caller's registers, and returns its address.
    Value apply(const FrameRule &rule, Registers &caller) const {
        Value address{caller.has(rule.return_register) && rule.return_register != reg::pc
                          ? State::known
                          : State::lost_register,
                      caller[rule.return_register]};
        caller.set(reg::sp, registers_[reg::cfa]);
        for (const Recovery &recovery : rule.registers) {
            const Value value = recover(recovery, rule);
            if (value) {
                caller.set(recovery.target, value.number);
            } else {
                caller.forget(recovery.target);
            }
            if (recovery.target == rule.return_register) {
                address = value;
            }
        }
        if (!address || rule.is_signal) {
            return address;
        }
        // The stack only grows one way, and only a frame that has made no call can be empty.
        if (!caller.has(reg::sp) || caller[reg::sp] < floor_ + (list_.is_interrupted() ? 0 : 1)) {
            return {State::garbage};
        }
        caller.forget(rule.return_register);
        return {State::known, without_signature(address.number)};
    }

    End step_by_rule(const FrameRule &rule) {
        const bool is_managed = rule.is_managed;
        const bool is_inferred = rule.kind == Kind::inferred;
        const bool loses_sp = rule.loses_sp;
        const bool is_signal = rule.is_signal;
        const bool has_record = is_managed || rule.record_offset != 0;

        registers_.forget(reg::cfa);
        Value address = frame_address(rule);
        const bool is_at_record = address && rule.record_offset != 0 && registers_.has(reg::fp) &&
                                  registers_[reg::fp] == address.number + rule.record_offset;
        if (address) {
            registers_.set(reg::cfa, address.number);
            Registers caller = registers_;
            address = apply(rule, caller);
            if (address && list_.add(address.number, !rule.is_signal)) {
                registers_ = caller;
                registers_.set(reg::pc, address.number);
                floor_ = registers_[reg::sp];
                interrupted_at_ = is_signal ? floor_ : interrupted_at_;
                by_record_ = false;
                if (loses_sp) {
                    registers_.forget(reg::sp);
                }
                return std::nullopt;
            }
        }
        if (address.state == State::outside_copy) {
            return is_at_record || is_managed ? step_by_record(is_managed)
                                              : outside_copy(address.number, false);
        }
        // On arm64 the frame pointer of a function without a record is that of a later frame.
        if (is_inferred && (has_record || !on_arm64)) {
            return step_by_record(is_managed);
        }
        return address.state == State::lost_register ? PERFATTACH_STACK_CUT_NO_RULE
                                                     : PERFATTACH_STACK_CUT_BAD_FRAME;
    }

    // A frame record is the caller's frame pointer, and then the return address.
    End step_by_record(bool is_managed) {
        const auto bad_record_end =
            by_record_ ? PERFATTACH_STACK_FRAME_POINTERS : PERFATTACH_STACK_CUT_NO_RULE;
        const uint64_t record = registers_[reg::fp];
        if (!registers_.has(reg::fp) || record == 0 || record % 8 != 0) {
            return bad_record_end;
        }
        const bool is_copied = stack_.holds(record, record_size);
        // Managed code moves between stacks, and on arm64 keeps its record just below the stack
        // pointer.
        const bool is_managed_record =
            is_managed && (!is_copied || (on_arm64 && record + 8 == floor_));
        if (record < floor_ && !is_managed_record) {
            return bad_record_end;
        }
        if (!is_copied) {
            constexpr uint64_t largest_frame = 1 << 20;
            if (!is_managed && record - floor_ > largest_frame) {
                return bad_record_end;
            }
            const auto rest = chain_from(record, state_, stack_);
            return rest ? follow_chain(*rest, list_) : outside_copy(record, is_managed);
        }
        const uint64_t address = without_signature(stack_.word(record + 8).value_or(0));
        if (!list_.add(address, true)) {
            return bad_record_end;
        }
        floor_ = record + record_size;
        by_record_ = true;
        registers_ = {};
        registers_.set(reg::fp, stack_.word(record).value_or(0));
        registers_.set(reg::pc, address);
        if (!on_arm64) {
            registers_.set(reg::sp, floor_);
        }
        return std::nullopt;
    }

    const UserState &state_;
    StackCopy stack_;
    FrameList &list_;
    Registers registers_;
    uint64_t floor_;          // the lowest address that the last frame can have
    uint64_t interrupted_at_; // the stack pointer at the sample, or at the last signal
    bool by_record_ = false;
};

} // namespace

perfattach_stack_end unwind(const UserState &state, CodeMap &code, std::vector<RawFrame> &frames,
                            StackSwitch *cut_at) {
    FrameList list(code, frames);
    if (!state.registers.has(reg::pc) || !state.registers.has(reg::sp)) {
        return PERFATTACH_STACK_NO_USER;
    }
    if (!list.start(state.registers[reg::pc])) {
        return PERFATTACH_STACK_CUT_NO_RULE;
    }
    int fallbacks = 8;
    Walk walk(state, list);
    const perfattach_stack_end end = walk.run(fallbacks);
    if (cut_at) {
        *cut_at = walk.cut_at;
    }
    return end;
}

} // namespace perfattach
