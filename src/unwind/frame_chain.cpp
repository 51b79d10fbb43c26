// SPDX-License-Identifier: MIT
#include "unwind/frame_chain.hpp"

namespace perfattach {
namespace {

using Kind = FrameRule::Kind;

const FrameRule without_file;

// Whether the frame pointer points to this frame's own record during its calls. On x86-64 the same
// two words may just be a saved rbp and the return address.
bool keeps_record(const FrameRule &rule) {
    return rule.kind == Kind::frame_pointer ||
           (rule.record_offset != 0 && (on_arm64 || rule.cfa.base == reg::fp));
}

} // namespace

bool FrameList::start(uint64_t address) {
    if (add(address, false)) {
        return true;
    }
    frames_.push_back({address, false});
    return false;
}

bool FrameList::add(uint64_t address, bool is_return) {
    const auto code = code_.find(is_return ? address - 1 : address);
    if (!code) {
        return false;
    }
    walker_ = code->walker;
    rule_ = code->rules ? &code->rules->rule(code->address + (is_return ? 1 : 0), is_return)
            : walker_   ? nullptr
                        : code_.generated_rule(address, is_return);
    rule_ = rule_ ? rule_ : &without_file;
    if (is_return && !rule_->is_return_site && !(rule_->is_managed && is_managed_)) {
        return false;
    }
    is_managed_ = rule_->is_managed;
    frames_.push_back({address, is_return && !rule_->is_planted});
    return true;
}

std::optional<std::span<const uint64_t>> chain_from(uint64_t record, const UserState &state,
                                                    const StackCopy &stack) {
    if (state.chain.empty() || state.chain[0] != state.registers[reg::pc]) {
        return std::nullopt;
    }
    uint64_t at = state.registers[reg::fp];
    auto rest = state.chain.subspan(1);
    for (; stack.holds(at, 16); rest = rest.subspan(1)) {
        if (rest.empty() || rest[0] != without_signature(stack.word(at + 8).value_or(0))) {
            return std::nullopt;
        }
        at = stack.word(at).value_or(0);
    }
    return at == record ? std::optional(rest) : std::nullopt;
}

perfattach_stack_end follow_chain(std::span<const uint64_t> chain, FrameList &list) {
    for (size_t i = 0; i < chain.size(); i++) {
        if (list.is_full()) {
            return PERFATTACH_STACK_CUT_BY_DEPTH;
        }
        if (!list.add(without_signature(chain[i]), true)) {
            return PERFATTACH_STACK_CUT_BY_COPY;
        }
        const FrameRule &rule = list.rule();
        if (rule.kind == Kind::outermost || (rule.may_be_root && i + 1 == chain.size())) {
            return PERFATTACH_STACK_COMPLETE;
        }
        if (!keeps_record(rule) || list.has_walker()) {
            break;
        }
    }
    return PERFATTACH_STACK_CUT_BY_COPY;
}

perfattach_stack_end frame_pointer_stack(std::span<const uint64_t> chain, size_t limit,
                                         CodeMap &code, std::vector<RawFrame> &frames) {
    FrameList list(code, frames);
    if (chain.empty()) {
        return PERFATTACH_STACK_NO_USER;
    }
    list.start(chain[0]);
    for (const uint64_t address : chain.subspan(1)) {
        if (list.is_full()) {
            return PERFATTACH_STACK_CUT_BY_DEPTH;
        }
        if (!list.add(without_signature(address), true)) {
            return PERFATTACH_STACK_FRAME_POINTERS;
        }
        if (list.rule().kind == Kind::outermost) {
            return PERFATTACH_STACK_COMPLETE;
        }
    }
    if (chain.size() >= limit) {
        return PERFATTACH_STACK_CUT_BY_DEPTH;
    }
    return chain.size() > 1 && list.rule().may_be_root ? PERFATTACH_STACK_COMPLETE
                                                       : PERFATTACH_STACK_FRAME_POINTERS;
}

} // namespace perfattach
