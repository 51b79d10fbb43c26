// SPDX-License-Identifier: MIT
#include "unwind/call_frame_info.hpp"

#include "unwind/cfi_program.hpp"
#include "unwind/inferred_rule.hpp"
#include "unwind/instruction.hpp"

#include <algorithm>
#include <utility>

namespace perfattach {
namespace {

using Flow = Instruction::Flow;
using Kind = FrameRule::Kind;

int32_t record_offset(const FrameRule &rule) {
    const auto slot_of = [&](uint8_t target) -> int64_t {
        const auto found = std::ranges::find(rule.registers, target, &Recovery::target);
        const bool is_plain = found != rule.registers.end() && found->is_saved &&
                              found->base == reg::cfa && found->operations == 0;
        return is_plain ? found->offset : 0;
    };
    const int64_t fp = slot_of(reg::fp);
    return fp < -8 && slot_of(rule.return_register) == fp + 8 ? static_cast<int32_t>(fp) : 0;
}

// For lazy binding, arm64's PLT pushes a pair that ends with the link register. The CFI of
// glibc's resolver leaves that pair out of its frame.
bool saves_link_above_frame(const FrameRule &rule) {
    const Recovery above{reg::return_address, reg::cfa, true, 0, 8};
    return !rule.is_signal && std::ranges::count(rule.registers, above) != 0;
}

void add_lazy_push(FrameRule &rule) {
    constexpr int32_t pair = 16;
    const auto move = [](Recovery &recovery, int32_t change) {
        if (recovery.operations == 0 && std::in_range<int32_t>(int64_t{recovery.offset} + change)) {
            recovery.offset += change;
        }
    };
    move(rule.cfa, pair);
    for (Recovery &recovery : rule.registers) {
        move(recovery, recovery.base == reg::cfa ? -pair : 0);
    }
}

} // namespace

// Chooses among the sources of rules.
class CallFrameInfo::Reader {
public:
    Reader(const Fd &file, size_t memory)
        : file_(file), index_limit_(memory / 2),
          eh_frame_(file_, CfiTable::Section::eh_frame, index_limit_) {}

    size_t memory() const {
        return sizeof *this + eh_frame_.memory() + (debug_frame_ ? debug_frame_->memory() : 0);
    }

    FrameRule rule(uint64_t address, bool is_return) {
        const uint8_t *code = file_.code_at(address);
        if (!code) {
            return {.is_return_site = !file_.has_code()};
        }
        if (is_return && !instructions().follows_call(code)) {
            return planted(address, code);
        }
        const bool is_sigreturn = !is_return && instructions().is_sigreturn(code);
        // A call can be a function's last instruction.
        auto found = stated(is_return ? address - 1 : address);
        if (is_sigreturn && (!found || found->is_signal)) {
            return signal_rule();
        }
        FrameRule rule = found ? std::move(*found) : unstated(address, is_return);
        if (on_arm64 && is_in_lazy_resolver(rule, address, is_return)) {
            add_lazy_push(rule);
        }
        rule.record_offset = record_offset(rule);
        if (!is_return) {
            rule.may_be_new_thread = branches_to_root(address);
            rule.may_be_root = address == file_.entry();
        }
        return rule;
    }

    FrameRule from_code(uint64_t address, bool is_return) {
        FrameRule rule =
            inferred_rule(file_, address, is_return).value_or(FrameRule{Kind::unknown});
        rule.record_offset = record_offset(rule);
        return rule;
    }

    bool is_call_of(uint64_t return_address, uint64_t address) {
        const uint8_t *code = file_.code_at(return_address);
        const int64_t distance = code ? instructions().call_distance(code) : 0;
        return distance != 0 && is_entry_of(return_address + distance, address);
    }

    bool is_entry_of(uint64_t entry, uint64_t address) {
        constexpr int most_in_dispatcher = 256;
        constexpr int most_in_function = 4096;
        const auto function = function_at(address);
        return function && function->common
                   ? leads_to(file_, entry, {0, function->size, function->start},
                              most_in_dispatcher)
                   : leads_to(file_, entry, {0, 1, address}, most_in_function);
    }

    uint64_t function_start(uint64_t address) {
        const auto function = function_at(address);
        return function && function->common ? function->start : address;
    }

    FrameRule without_fp(uint64_t address, bool is_return) {
        const uint64_t within = is_return ? address - 1 : address;
        FrameRule found = stated(within).value_or(FrameRule{});
        const bool is_from_fp =
            found.kind == Kind::stated && found.cfa.base == reg::fp && found.cfa.operations == 0;
        const auto height = is_from_fp
                                ? frame_pointer_height(file_, function_start(within), address)
                                : std::nullopt;
        if (!height || !std::in_range<int32_t>(*height + found.cfa.offset)) {
            return {Kind::unknown};
        }
        found.cfa.base = reg::sp;
        found.cfa.offset += static_cast<int32_t>(*height);
        return found;
    }

private:
    std::optional<FunctionCfi> function_at(uint64_t address) {
        auto function = eh_frame_.find(address);
        if (!function && file_.debug_frame().size != 0) {
            if (!debug_frame_) {
                debug_frame_.emplace(file_, CfiTable::Section::debug_frame,
                                     index_limit_ - eh_frame_.memory());
            }
            function = debug_frame_->find(address);
        }
        return function;
    }

    std::optional<FrameRule> stated(uint64_t address) {
        const auto function = function_at(address);
        return function ? std::optional(stated_rule(*function, address)) : std::nullopt;
    }

    // The resolver's first instruction has the usual entry rule, so the second one is checked.
    bool is_in_lazy_resolver(const FrameRule &rule, uint64_t address, bool is_return) {
        const bool may_be_first = !is_return && rule.kind == Kind::stated && rule.registers.empty();
        return saves_link_above_frame(may_be_first ? stated(address + 4).value_or(rule) : rule);
    }

    bool is_outermost(uint64_t address) {
        const auto rule = stated(address);
        return rule && rule->kind == Kind::outermost;
    }

    // Returns the rule for a return address that does not follow a call.
    FrameRule planted(uint64_t address, const uint8_t *code) {
        if (instructions().is_sigreturn(code)) {
            return signal_rule();
        }
        if (instructions().is_context_exit(code) || is_outermost(address) ||
            file_.is_root_return(code)) {
            return {.kind = Kind::outermost, .is_planted = true};
        }
        // A runtime makes it look as if a preempted or faulting instruction had been a call.
        if (file_.is_managed() && !stated(address)) {
            FrameRule rule = unstated(address, false);
            rule.is_return_site = false;
            rule.is_planted = true;
            return rule;
        }
        return {.kind = Kind::broken, .is_return_site = false};
    }

    FrameRule unstated(uint64_t address, bool is_return) {
        // A managed function that makes calls always has a frame record.
        auto inferred = is_return && file_.is_managed() ? std::nullopt
                                                        : inferred_rule(file_, address, is_return);
        FrameRule rule = inferred ? std::move(*inferred) : FrameRule{};
        rule.is_managed = file_.is_managed();
        if (!inferred && is_in_entry(address)) {
            rule.kind = Kind::outermost;
        } else if (const uint8_t *code = file_.code_at(address); code && !inferred) {
            rule.may_be_root = instructions().follows_fp_reset(code);
        }
        return rule;
    }

    // Whether straight-line code leads from the entry point to `address`. The dynamic loader's
    // entry point has no CFI on x86-64.
    bool is_in_entry(uint64_t address) {
        constexpr uint64_t longest = 128;
        uint64_t at = file_.entry();
        if (at == 0 || address - at > longest) {
            return false;
        }
        while (at < address) {
            const uint8_t *code = file_.code_at(at);
            const Instruction next = code ? instructions().decode(code) : Instruction{};
            if (next.length == 0 || (next.flow != Flow::next && next.flow != Flow::call)) {
                return false;
            }
            at += next.length;
        }
        return at == address;
    }

    // After the clone call, both threads run the few instructions that tell them apart.
    bool branches_to_root(uint64_t address) {
        for (int i = 0; i < 3; i++) {
            const uint8_t *code = file_.code_at(address);
            const Instruction next =
                code ? instructions().decode(code) : Instruction{Flow::unknown};
            if (next.flow == Flow::branch && next.distance > 0 && next.distance <= 32 &&
                instructions().follows_system_call(code) && is_outermost(address + next.distance)) {
                return true;
            }
            if (next.flow != Flow::next && next.flow != Flow::branch) {
                break;
            }
            address += next.length;
        }
        return false;
    }

    CodeFile file_;
    size_t index_limit_;
    CfiTable eh_frame_;
    std::optional<CfiTable> debug_frame_;
};

CallFrameInfo::CallFrameInfo(const Fd &file, size_t memory) : file_(file), limit_(memory) {}
CallFrameInfo::CallFrameInfo(CallFrameInfo &&other) noexcept = default;
CallFrameInfo::~CallFrameInfo() = default;

size_t CallFrameInfo::memory() const {
    return cache_.memory() + (reader_ ? reader_->memory() : 0);
}

void CallFrameInfo::forget() {
    reader_.reset();
    cache_ = {};
}

CallFrameInfo::Reader &CallFrameInfo::reader() {
    if (!reader_) {
        reader_ = std::make_unique<Reader>(file_, limit_);
    }
    return *reader_;
}

const FrameRule &CallFrameInfo::cache_rule(uint64_t key, FrameRule rule) {
    return cache_.add(key, std::move(rule), limit_ - std::min(limit_, reader_->memory()));
}

const FrameRule &CallFrameInfo::compute_rule(uint64_t key, uint64_t address, bool is_return) {
    return cache_rule(key, reader().rule(address, is_return));
}

// The top two bits keep these keys apart from those of rule(), as no address is that high.
const FrameRule &CallFrameInfo::rule_from_code(uint64_t address, bool is_return) {
    const uint64_t key = uint64_t{1} << 63 | address << 1 | (is_return ? 1 : 0);
    const FrameRule *known = cache_.find(key);
    return known ? *known : cache_rule(key, reader().from_code(address, is_return));
}

const FrameRule &CallFrameInfo::rule_without_fp(uint64_t address, bool is_return) {
    const uint64_t key = uint64_t{1} << 62 | address << 1 | (is_return ? 1 : 0);
    const FrameRule *known = cache_.find(key);
    return known ? *known : cache_rule(key, reader().without_fp(address, is_return));
}

bool CallFrameInfo::is_call_of(uint64_t return_address, uint64_t address) {
    return reader().is_call_of(return_address, address);
}

bool CallFrameInfo::is_entry_of(uint64_t entry, uint64_t address) {
    return reader().is_entry_of(entry, address);
}

uint64_t CallFrameInfo::function_start(uint64_t address) {
    return reader().function_start(address);
}

} // namespace perfattach
