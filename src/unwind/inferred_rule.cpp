// SPDX-License-Identifier: MIT
#include "unwind/inferred_rule.hpp"

#include "unwind/instruction.hpp"

#include <algorithm>
#include <deque>
#include <utility>

namespace perfattach {
namespace {

using Flow = Instruction::Flow;

constexpr size_t most_branches = 128;

// A stack address, relative to the stack or frame pointer at the start of the search.
struct Slot {
    uint8_t base;
    int64_t offset;

    Slot operator+(int64_t change) const { return {base, offset + change}; }
    bool operator==(const Slot &) const = default;
};

constexpr Slot lost{reg::pc, 0};

bool is_callee_saved(uint8_t number) {
    return on_arm64 ? number >= 19 && number <= 30
                    : number == 3 || number == 6 || (number >= 12 && number <= 15);
}

// One path through the code. A function restores its caller's registers, so each one is either in
// the slot that the path last loads it from, or still unchanged.
class Path {
public:
    Path(uint64_t start, bool is_return) : address(start) {
        if (is_return) {
            call();
        }
    }

    void call() {
        if (!call_sp_ || call_sp_->base != sp_.base || call_sp_->offset < sp_.offset) {
            call_sp_ = sp_;
        }
        has_link_ = false;
    }

    void execute(const Instruction &instruction) {
        if (instruction.sp_from_fp) {
            sp_ = fp_;
        }
        if (instruction.loses_sp) {
            sp_ = lost;
        }
        for (const auto &[which, offset] : instruction.transfers) {
            if (is_callee_saved(which)) {
                transfer(which, sp_ + offset, instruction.stores);
            }
        }
        sp_.offset += instruction.sp_change;
        if (instruction.fp_from_sp) {
            fp_ = sp_ + instruction.fp_offset;
            has_set_fp_ |= !call_sp_;
        }
    }

    // At a return: whether the frame pointer was the caller's where the path began.
    bool began_without_record() const {
        // After a call that never returns, the path may be in another function, and so proves
        // nothing. On arm64, a link register that is saved without the frame pointer is proof.
        const bool saves_link_alone =
            (loaded_[reg::return_address] || stored_[reg::return_address]) && !stored_[reg::fp];
        const bool is_own = !call_sp_ || (saves_link_alone && on_arm64);
        return has_set_fp_ || (!loaded_[reg::fp] && is_own);
    }

    std::optional<FrameRule> rule_at_return() const {
        // A realigned frame pops its record, and then a stack pointer that it kept elsewhere.
        const Slot record = loaded_[reg::fp].value_or(lost);
        if (!on_arm64 && has_lost_sp() && record.base != lost.base && !has_set_fp_) {
            auto rule = rule_with(record + 16);
            if (rule) {
                rule->loses_sp = true;
            }
            return rule;
        }
        // A path past a call that never returns runs into another function, which leaves the stack
        // pointer unchanged. The real caller would have had a frame to pop.
        const bool has_overrun =
            call_sp_ && call_sp_->base == sp_.base && call_sp_->offset >= sp_.offset;
        if (has_overrun || (on_arm64 && !has_link_)) {
            return std::nullopt;
        }
        return rule_with(sp_ + (on_arm64 ? 0 : 8));
    }

    // A prologue shows where the return address is, however far away the function's end is.
    std::optional<FrameRule> rule_at_prologue() const {
        if (call_sp_) {
            return std::nullopt;
        }
        auto rule = rule_with(sp_ + (on_arm64 ? 0 : 16));
        if (rule) {
            rule->loses_sp = on_arm64;
        }
        return rule;
    }

    bool has_lost_sp() const { return sp_.base == lost.base; }

    uint64_t address;

private:
    void transfer(uint8_t which, Slot slot, bool stores) {
        if (stores) {
            if (!stored_[which] && !loaded_[which]) {
                stored_[which] = slot;
            }
            return;
        }
        loaded_[which] =
            stored_[which] == slot && slot.base != lost.base ? std::nullopt : std::optional(slot);
        has_link_ |= which == reg::return_address;
        if (which == reg::fp) {
            fp_ = loaded_[which] ? lost : Slot{reg::fp, 0};
        }
    }

    std::optional<FrameRule> rule_with(Slot cfa) const {
        FrameRule rule{.kind = FrameRule::Kind::inferred};
        bool fits = cfa.base != reg::sp || cfa.offset >= (on_arm64 ? 0 : 8);
        const auto recover = [&](uint8_t target, Slot slot) {
            if (target != reg::cfa && slot.base == cfa.base) {
                slot = {reg::cfa, slot.offset - cfa.offset};
            }
            fits &= std::in_range<int32_t>(slot.offset) && slot.base != lost.base;
            return Recovery{.target = target,
                            .base = slot.base,
                            .is_saved = target != reg::cfa,
                            .offset = static_cast<int32_t>(slot.offset)};
        };
        rule.cfa = recover(reg::cfa, cfa);
        for (uint8_t which = 0; which < reg::count; which++) {
            if (const auto &slot = loaded_[which]) {
                // Go on arm64 keeps its frame record below the stack pointer, out of the copy.
                fits &= which != reg::fp || slot->base != reg::sp || slot->offset >= 0;
                rule.registers.push_back(recover(which, *slot));
            }
        }
        if (!on_arm64) {
            rule.registers.push_back(recover(reg::pc, cfa + -8));
        }
        return fits ? std::optional(rule) : std::nullopt;
    }

    Slot sp_{reg::sp, 0};
    Slot fp_{reg::fp, 0};
    bool has_set_fp_ = false;     // before any call
    std::optional<Slot> call_sp_; // the highest at any call
    bool has_link_ = true;        // arm64's link register holds the return address
    std::array<std::optional<Slot>, reg::count> stored_;
    std::array<std::optional<Slot>, reg::count> loaded_;
};

class Search {
public:
    Search(CodeSource &file, const Path &start, int budget)
        : file_(file), paths_{start}, budget_(budget) {}

    std::optional<FrameRule> run() {
        while (!paths_.empty()) {
            Path path = paths_.front();
            paths_.pop_front();
            if (auto rule = follow(path)) {
                return rule;
            }
        }
        if (prologue_) {
            return prologue_;
        }
        return has_no_record_ && !file_.is_managed()
                   ? std::optional(FrameRule{.kind = FrameRule::Kind::unknown})
                   : std::nullopt;
    }

private:
    std::optional<FrameRule> follow(Path &path) {
        while (budget_-- > 0) {
            const uint8_t *code = file_.code_at(path.address);
            const Instruction next =
                code ? instructions().decode(code) : Instruction{Flow::unknown};
            if (next.flow == Flow::unknown) {
                break;
            }
            path.execute(next);
            // A function that realigns its stack builds its record from a copy of the return
            // address, some way below the caller's frame. Only its epilogue shows that.
            if (next.flow == Flow::leave && prologue_) {
                prologue_->loses_sp = path.has_lost_sp();
                return prologue_;
            }
            if (next.flow == Flow::leave) {
                has_no_record_ |= path.began_without_record();
                return path.rule_at_return();
            }
            if (next.completes_record && !prologue_) {
                prologue_ = path.rule_at_prologue();
                if (prologue_ && prologue_->loses_sp) {
                    return prologue_;
                }
            }
            if (next.flow == Flow::branch || next.flow == Flow::jump) {
                fork(path, path.address + next.distance);
            }
            path.address += next.length;
            // The paths without calls go first, as a call may never return.
            if (next.flow == Flow::call) {
                path.call();
                paths_.push_back(path);
            }
            if (next.flow == Flow::call || next.flow == Flow::jump) {
                break;
            }
        }
        return std::nullopt;
    }

    void fork(const Path &path, uint64_t target) {
        if (targets_.size() < most_branches &&
            std::ranges::find(targets_, target) == targets_.end()) {
            targets_.push_back(target);
            paths_.push_front(path);
            paths_.front().address = target;
        }
    }

    CodeSource &file_;
    std::deque<Path> paths_;
    std::vector<uint64_t> targets_;
    std::optional<FrameRule> prologue_;
    bool has_no_record_ = false;
    int budget_;
};

} // namespace

Instruction instruction_at(CodeSource &code, uint64_t address) {
    const uint8_t *bytes = code.code_at(address);
    return bytes ? instructions().decode(bytes) : Instruction{Flow::unknown};
}

std::optional<FrameRule> inferred_rule(CodeSource &code, uint64_t address, bool is_return,
                                       int most_instructions) {
    return Search(code, Path(address, is_return), most_instructions).run();
}

bool leads_to(CodeSource &code, uint64_t entry, FileRange range, int most_instructions) {
    std::vector<uint64_t> starts{entry};
    for (size_t i = 0; i < starts.size(); i++) {
        for (uint64_t at = starts[i]; most_instructions-- > 0;) {
            if (at - range.address < range.size) {
                return true;
            }
            const Instruction next = instruction_at(code, at);
            if ((next.flow == Flow::branch || next.flow == Flow::jump) &&
                std::ranges::count(starts, at + next.distance) == 0) {
                starts.push_back(at + next.distance);
            }
            // A call may never return, and then another function follows it.
            if (next.flow != Flow::next && next.flow != Flow::branch) {
                break;
            }
            at += next.length;
        }
    }
    return false;
}

std::optional<int64_t> frame_pointer_height(CodeSource &code, uint64_t entry, uint64_t address) {
    // Offsets are from the stack pointer at the entry.
    struct Start {
        uint64_t address;
        int64_t sp = 0;
        std::optional<int64_t> fp;
    };
    std::vector<Start> starts{{entry}};
    int budget = 8192;
    for (size_t i = 0; i < starts.size(); i++) {
        for (Start at = starts[i]; budget-- > 0;) {
            if (at.address == address && at.fp) {
                return *at.fp - at.sp;
            }
            const Instruction next = instruction_at(code, at.address);
            if (next.loses_sp || next.sp_from_fp) {
                break;
            }
            at.sp += next.sp_change;
            at.fp = next.fp_from_sp ? at.sp + next.fp_offset : at.fp;
            if (const uint64_t target = at.address + next.distance;
                (next.flow == Flow::branch || next.flow == Flow::jump) &&
                std::ranges::count(starts, target, &Start::address) == 0) {
                starts.push_back({target, at.sp, at.fp});
            }
            if (next.flow != Flow::next && next.flow != Flow::branch && next.flow != Flow::call) {
                break;
            }
            at.address += next.length;
        }
    }
    return std::nullopt;
}

FrameRule signal_rule() {
    // The stack pointer is at a ucontext_t, which on arm64 follows a siginfo_t.
    constexpr int32_t first_register = on_arm64 ? 128 + 184 : 40;
    constexpr std::array<uint8_t, 17> x86_order{8, 9, 10, 11, 12, 13, 14, 15, 5,
                                                4, 6, 3,  1,  0,  2,  7,  16};
    FrameRule rule{.kind = FrameRule::Kind::stated,
                   .is_signal = true,
                   .is_planted = true,
                   .return_register = reg::pc};
    for (uint8_t i = 0; i < reg::count; i++) {
        rule.registers.push_back({.target = on_arm64 ? i : x86_order.at(i),
                                  .is_saved = true,
                                  .offset = first_register + (8 * i)});
    }
    return rule;
}

} // namespace perfattach
