// SPDX-License-Identifier: MIT
#include "profiler/unwinder.hpp"

#include "profiler/dwarf_expression.hpp"
#include "profiler/frame_chain.hpp"

namespace perfattach {
namespace {

using Kind = FrameRule::Kind;
using State = Value::State;
// Empty while the stack goes on.
using End = std::optional<perfattach_stack_end>;

constexpr uint64_t record_size = 16;
constexpr uint64_t most_popped = 256;

class Walk {
public:
    Walk(const UserState &state, Trail &trail)
        : state_(state), stack_(state.registers[reg::sp], state.stack), trail_(trail),
          registers_(state.registers), floor_(stack_.start()) {}

    // Adds the caller of the last frame.
    End step() {
        const FrameRule &rule = trail_.rule();
        if (is_root(rule)) {
            return PERFATTACH_STACK_COMPLETE;
        }
        if (trail_.is_full()) {
            return PERFATTACH_STACK_CUT_BY_DEPTH;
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
        if (rule.is_go && has_left_goroutine()) {
            const perfattach_stack_end end = follow_chain(state_.goroutine.chain, trail_);
            const bool is_full = state_.goroutine.chain.size() == max_chain_frames;
            return end == PERFATTACH_STACK_CUT_BY_COPY && is_full ? PERFATTACH_STACK_CUT_BY_DEPTH
                                                                  : end;
        }
        return step_by_record(rule.is_go);
    }

private:
    bool holds(uint8_t number, uint64_t value) const {
        return registers_.has(number) && registers_[number] == value;
    }

    bool is_root(const FrameRule &rule) const {
        return rule.kind == Kind::outermost || (rule.may_be_root && holds(reg::fp, 0)) ||
               (rule.may_be_new_thread && holds(reg::result, 0));
    }

    // Whether this is the frame that moved from the goroutine's stack. It keeps its frame pointer
    // on x86-64, and clears it on arm64.
    bool has_left_goroutine() const {
        const Goroutine &goroutine = state_.goroutine;
        return !goroutine.chain.empty() && holds(reg::sp, goroutine.left_at) &&
               (holds(reg::fp, goroutine.record) || (on_arm64 && holds(reg::fp, 0)));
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
        const bool is_below = place.number < stack_.start();
        const bool is_popped =
            recovery.operations == 0
                ? is_below && stack_.start() - place.number <= most_popped
                : !rule.is_signal && (is_below || place.number >= registers_[reg::cfa]);
        if (is_popped && recovery.target != reg::pc && registers_.has(recovery.target)) {
            return {State::known, registers_[recovery.target]};
        }
        const auto word = stack_.word(place.number);
        return {word ? State::known : State::outside_copy, word.value_or(0)};
    }

    // Sets the caller's registers, and gives its address.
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
        if (!caller.has(reg::sp) || caller[reg::sp] < floor_ + (trail_.is_interrupted() ? 0 : 1)) {
            return {State::garbage};
        }
        caller.forget(rule.return_register);
        return {State::known, without_signature(address.number)};
    }

    End step_by_rule(const FrameRule &rule) {
        const bool is_go = rule.is_go;
        const bool is_inferred = rule.kind == Kind::inferred;
        const bool loses_sp = rule.loses_sp;
        const bool has_record = is_go || rule.record_offset != 0;

        registers_.forget(reg::cfa);
        Value address = frame_address(rule);
        const bool is_at_record = address && rule.record_offset != 0 && registers_.has(reg::fp) &&
                                  registers_[reg::fp] == address.number + rule.record_offset;
        if (address) {
            registers_.set(reg::cfa, address.number);
            Registers caller = registers_;
            address = apply(rule, caller);
            if (address && trail_.add(address.number, !rule.is_signal)) {
                registers_ = caller;
                registers_.set(reg::pc, address.number);
                floor_ = registers_[reg::sp];
                by_record_ = false;
                if (loses_sp) {
                    registers_.forget(reg::sp);
                }
                return std::nullopt;
            }
        }
        if (address.state == State::outside_copy) {
            return is_at_record || is_go ? step_by_record(is_go) : PERFATTACH_STACK_CUT_BY_COPY;
        }
        // On arm64 the frame pointer of a function without a record is that of a later frame.
        if (is_inferred && (has_record || !on_arm64)) {
            return step_by_record(is_go);
        }
        return address.state == State::lost_register ? PERFATTACH_STACK_CUT_NO_RULE
                                                     : PERFATTACH_STACK_CUT_BAD_FRAME;
    }

    // A frame record is the caller's frame pointer, and then the return address.
    End step_by_record(bool is_go) {
        const auto unsound =
            by_record_ ? PERFATTACH_STACK_FRAME_POINTERS : PERFATTACH_STACK_CUT_NO_RULE;
        const uint64_t record = registers_[reg::fp];
        if (!registers_.has(reg::fp) || record == 0 || record % 8 != 0) {
            return unsound;
        }
        const bool is_copied = stack_.holds(record, record_size);
        // Go moves between stacks, and on arm64 keeps its record just below the stack pointer.
        const bool is_go_record = is_go && (!is_copied || (on_arm64 && record + 8 == floor_));
        if (record < floor_ && !is_go_record) {
            return unsound;
        }
        if (!is_copied) {
            constexpr uint64_t largest_frame = 1 << 20;
            if (!is_go && record - floor_ > largest_frame) {
                return unsound;
            }
            const auto rest = chain_from(record, state_, stack_);
            return rest ? follow_chain(*rest, trail_) : PERFATTACH_STACK_CUT_BY_COPY;
        }
        const uint64_t address = without_signature(stack_.word(record + 8).value_or(0));
        if (!trail_.add(address, true)) {
            return unsound;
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
    Trail &trail_;
    Registers registers_;
    uint64_t floor_; // the last frame lies no lower
    bool by_record_ = false;
};

} // namespace

perfattach_stack_end unwind(const UserState &state, CodeMap &code, std::vector<RawFrame> &frames) {
    Trail trail(code, frames);
    if (!state.registers.has(reg::pc) || !state.registers.has(reg::sp)) {
        return PERFATTACH_STACK_NO_USER;
    }
    if (!trail.start(state.registers[reg::pc])) {
        return PERFATTACH_STACK_CUT_NO_RULE;
    }
    Walk walk(state, trail);
    for (;;) {
        if (const End end = walk.step()) {
            return *end;
        }
    }
}

} // namespace perfattach
