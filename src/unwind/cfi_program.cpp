// SPDX-License-Identifier: MIT
// The call frame instructions of DWARF 5, section 6.4.2, and GNU's additions.
#include "unwind/cfi_program.hpp"

#include "unwind/cfi_reader.hpp"
#include "unwind/dwarf_expression.hpp"

#include <utility>

namespace perfattach {
namespace {

// A column of the CFI table: how to find the CFA, or one register of the caller.
struct CfiColumn {
    enum class Kind : uint8_t { unchanged, undefined, sum, expression };

    Kind kind = Kind::unchanged;
    bool is_saved = false; // the result is the address of the value
    uint64_t base = reg::cfa;
    uint64_t offset = 0;
    std::span<const uint8_t> expression;
};

// The registers that unwinding follows, then the CFA.
using CfiRow = std::array<CfiColumn, reg::cfa + 1>;

class CfiInterpreter {
public:
    explicit CfiInterpreter(const CommonCfi &common) : common_(common) {}

    // Returns nullopt if an instruction before `offset` in the function is invalid.
    std::optional<CfiRow> row_at(std::span<const uint8_t> program, uint64_t offset) {
        const bool has_initial_row = run(common_.program, UINT64_MAX);
        initial_ = row_;
        return has_initial_row && run(program, offset) ? std::optional(row_) : std::nullopt;
    }

private:
    using Kind = CfiColumn::Kind;

    static constexpr uint64_t most_registers = 256;
    static constexpr uint64_t longest_expression = 128;
    static constexpr size_t most_remembered = 32;
    // Stands for every register that unwinding does not track, such as a vector register.
    static constexpr uint64_t unfollowed = UINT8_MAX;

    bool run(std::span<const uint8_t> program, uint64_t until) {
        reader_ = CfiReader(program);
        for (location_ = 0; location_ <= until && !reader_.rest().empty();) {
            const auto code = reader_.fixed<uint8_t>();
            // Three instructions keep their first operand in the low six bits.
            const bool is_packed = code >= DW_CFA_advance_loc;
            execute(is_packed ? code & 0xc0 : code, code & 0x3f);
        }
        return !reader_.failed();
    }

    void execute(uint8_t code, uint8_t packed) {
        switch (code) {
        case DW_CFA_advance_loc:
            return advance(packed);
        case DW_CFA_advance_loc1:
            return advance(reader_.fixed<uint8_t>());
        case DW_CFA_advance_loc2:
            return advance(reader_.fixed<uint16_t>());
        case DW_CFA_advance_loc4:
            return advance(reader_.fixed<uint32_t>());
        case DW_CFA_offset:
            return set(packed, from_cfa(reader_.leb(), true));
        case DW_CFA_restore:
            return restore(packed);
        case DW_CFA_remember_state:
            return remembered_.size() < most_remembered ? remembered_.push_back(row_)
                                                        : reader_.fail();
        case DW_CFA_restore_state:
            return restore_state();
        case DW_CFA_GNU_args_size:
            reader_.leb();
            return;
        case DW_CFA_GNU_window_save: // on arm64, the return address is signed from here on
        case DW_CFA_nop:
            return;
        case DW_CFA_def_cfa:
        case DW_CFA_def_cfa_sf:
        case DW_CFA_def_cfa_register:
        case DW_CFA_def_cfa_offset:
        case DW_CFA_def_cfa_offset_sf:
            return define_cfa(code);
        case DW_CFA_def_cfa_expression:
            row_[reg::cfa] = read_expression(false);
            return;
        default:
            return define_register(code, read_register());
        }
    }

    void define_cfa(uint8_t code) {
        CfiColumn &cfa = row_[reg::cfa];
        const bool defines_both = code == DW_CFA_def_cfa || code == DW_CFA_def_cfa_sf;
        if (!defines_both && cfa.kind != Kind::sum) {
            return reader_.fail();
        }
        cfa.kind = Kind::sum;
        if (defines_both || code == DW_CFA_def_cfa_register) {
            cfa.base = read_register();
        }
        if (code == DW_CFA_def_cfa || code == DW_CFA_def_cfa_offset) {
            cfa.offset = reader_.leb();
        } else if (code != DW_CFA_def_cfa_register) {
            cfa.offset = reader_.signed_leb() * common_.data_alignment;
        }
    }

    void define_register(uint8_t code, uint64_t target) {
        switch (code) {
        case DW_CFA_offset_extended:
        case DW_CFA_val_offset:
            return set(target, from_cfa(reader_.leb(), code != DW_CFA_val_offset));
        case DW_CFA_offset_extended_sf:
        case DW_CFA_val_offset_sf:
            return set(target, from_cfa(reader_.signed_leb(), code != DW_CFA_val_offset_sf));
        case DW_CFA_GNU_negative_offset_extended:
            return set(target, from_cfa(-reader_.leb(), true));
        case DW_CFA_register:
            return set(target, {.kind = Kind::sum, .base = read_register()});
        case DW_CFA_expression:
        case DW_CFA_val_expression:
            return set(target, read_expression(code == DW_CFA_expression));
        case DW_CFA_undefined:
            return set(target, {Kind::undefined});
        case DW_CFA_same_value:
            return set(target, {Kind::unchanged});
        case DW_CFA_restore_extended:
            return restore(target);
        default:
            return reader_.fail();
        }
    }

    void advance(uint64_t steps) { location_ += steps * common_.code_alignment; }

    void set(uint64_t target, const CfiColumn &column) {
        if (target < reg::count) {
            row_[target] = column;
        }
    }

    void restore(uint64_t target) {
        if (target < reg::count) {
            row_[target] = initial_[target];
        }
    }

    void restore_state() {
        if (remembered_.empty()) {
            return reader_.fail();
        }
        row_ = remembered_.back();
        remembered_.pop_back();
    }

    CfiColumn from_cfa(uint64_t factored_offset, bool is_saved) const {
        return {Kind::sum, is_saved, reg::cfa, factored_offset * common_.data_alignment};
    }

    uint64_t read_register() {
        const uint64_t number = reader_.leb();
        if (number >= most_registers) {
            reader_.fail();
        }
        return number < reg::count ? number : unfollowed;
    }

    CfiColumn read_expression(bool is_saved) {
        const uint64_t size = reader_.leb();
        if (size == 0 || size > longest_expression) {
            reader_.fail();
        }
        return {.kind = Kind::expression, .is_saved = is_saved, .expression = reader_.take(size)};
    }

    const CommonCfi &common_;
    CfiReader reader_{{}};
    uint64_t location_ = 0;
    CfiRow row_{};
    CfiRow initial_{};
    std::vector<CfiRow> remembered_;
};

// A column that does not fit a Recovery is appended to the rule's operations.
Recovery compile(uint8_t target, const CfiColumn &column, FrameRule &rule) {
    const bool is_sum = column.kind == CfiColumn::Kind::sum;
    if (is_sum && column.base <= reg::cfa &&
        std::in_range<int32_t>(static_cast<int64_t>(column.offset))) {
        return {target, static_cast<uint8_t>(column.base), column.is_saved, 0,
                static_cast<int32_t>(column.offset)};
    }
    const size_t first = rule.operations.size();
    if (is_sum) {
        rule.operations.push_back({DW_OP_bregx, column.base, column.offset});
    } else {
        // A register's expression starts with the CFA on its stack.
        if (target != reg::cfa) {
            rule.operations.push_back({DW_OP_call_frame_cfa});
        }
        decode_expression(column.expression, rule.operations);
    }
    return {target, reg::cfa, column.is_saved, static_cast<uint8_t>(rule.operations.size() - first),
            static_cast<int32_t>(first)};
}

} // namespace

FrameRule stated_rule(const FunctionCfi &function, uint64_t address) {
    const CommonCfi *common = function.common;
    const auto row =
        common && common->return_register < reg::count
            ? CfiInterpreter(*common).row_at(function.program, address - function.start)
            : std::nullopt;
    if (!row || (*row)[reg::cfa].kind == CfiColumn::Kind::unchanged) {
        return {.kind = FrameRule::Kind::broken};
    }
    if (common->return_register == reg::return_address &&
        (*row)[reg::return_address].kind == CfiColumn::Kind::undefined) {
        return {.kind = FrameRule::Kind::outermost};
    }
    FrameRule rule{.kind = FrameRule::Kind::stated,
                   .is_signal = common->is_signal,
                   .return_register = static_cast<uint8_t>(common->return_register)};
    rule.cfa = compile(reg::cfa, (*row)[reg::cfa], rule);
    for (uint8_t target = 0; target < reg::count; target++) {
        // Any other undefined register keeps its value, which no caller's rule should use.
        if (const CfiColumn &column = (*row)[target];
            column.kind == CfiColumn::Kind::sum || column.kind == CfiColumn::Kind::expression) {
            const Recovery recovery = compile(target, column, rule);
            if (recovery != Recovery{.target = reg::sp, .base = reg::cfa}) {
                rule.registers.push_back(recovery);
            }
        }
    }
    return rule;
}

} // namespace perfattach
