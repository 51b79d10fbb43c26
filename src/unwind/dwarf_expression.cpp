// SPDX-License-Identifier: MIT
#include "unwind/dwarf_expression.hpp"

#include "unwind/cfi_reader.hpp"

#include <algorithm>
#include <dwarf.h>

namespace perfattach {
namespace {

using State = Value::State;

std::optional<uint64_t> combine(uint8_t code, uint64_t left, uint64_t right) {
    const auto order = static_cast<int64_t>(left) <=> static_cast<int64_t>(right);
    switch (code) {
    case DW_OP_plus:
        return left + right;
    case DW_OP_minus:
        return left - right;
    case DW_OP_mul:
        return left * right;
    case DW_OP_and:
        return left & right;
    case DW_OP_or:
        return left | right;
    case DW_OP_xor:
        return left ^ right;
    case DW_OP_shl:
        return right < 64 ? left << right : 0;
    case DW_OP_shr:
        return right < 64 ? left >> right : 0;
    case DW_OP_shra:
        return static_cast<int64_t>(left) >> std::min<uint64_t>(right, 63);
    case DW_OP_eq:
        return std::is_eq(order);
    case DW_OP_ne:
        return std::is_neq(order);
    case DW_OP_lt:
        return std::is_lt(order);
    case DW_OP_le:
        return std::is_lteq(order);
    case DW_OP_gt:
        return std::is_gt(order);
    case DW_OP_ge:
        return std::is_gteq(order);
    default:
        return std::nullopt;
    }
}

class Evaluator {
public:
    Evaluator(const Registers &registers, const StackCopy &stack)
        : registers_(registers), stack_(stack) {}

    Value run(std::span<const Operation> operations) {
        for (const Operation &operation : operations) {
            execute(operation);
        }
        const uint64_t result = pop();
        return {state_, state_ == State::outside_copy ? wanted_ : result};
    }

private:
    void execute(const Operation &operation) {
        const auto [code, first, second] = operation;
        if (code >= DW_OP_lit0 && code <= DW_OP_lit31) {
            push(code - DW_OP_lit0);
        } else if (code >= DW_OP_const1u && code <= DW_OP_consts) {
            push(first);
        } else if (code >= DW_OP_breg0 && code <= DW_OP_breg31) {
            push(read_register(code - DW_OP_breg0) + first);
        } else if (code == DW_OP_bregx || code == DW_OP_regx) {
            push(read_register(first) + second);
        } else if (code == DW_OP_call_frame_cfa) {
            push(read_register(reg::cfa));
        } else if (code != DW_OP_nop) {
            transform(operation, pop());
        }
    }

    void transform(const Operation &operation, uint64_t top) {
        switch (operation.code) {
        case DW_OP_deref:
            wanted_ = state_ == State::known ? top : wanted_;
            return push(stack_.word(top), State::outside_copy);
        case DW_OP_plus_uconst:
            return push(top + operation.first);
        case DW_OP_neg:
            return push(-top);
        case DW_OP_not:
            return push(~top);
        case DW_OP_drop:
            return;
        case DW_OP_dup:
            push(top);
            return push(top);
        case DW_OP_swap: {
            const uint64_t below = pop();
            push(top);
            return push(below);
        }
        default:
            return push(combine(operation.code, pop(), top));
        }
    }

    uint64_t read_register(uint64_t number) {
        return registers_.has(number) ? registers_[number] : fail(State::lost_register);
    }

    void push(std::optional<uint64_t> value, State otherwise = State::garbage) {
        if (value && depth_ < values_.size()) {
            values_[depth_++] = *value;
        } else {
            fail(otherwise);
        }
    }

    uint64_t pop() { return depth_ > 0 ? values_[--depth_] : fail(State::garbage); }

    uint64_t fail(State state) {
        state_ = state_ == State::known ? state : state_;
        return 0;
    }

    const Registers &registers_;
    const StackCopy &stack_;
    std::array<uint64_t, 16> values_{};
    size_t depth_ = 0;
    uint64_t wanted_ = 0; // the address last read
    State state_ = State::known;
};

// Reads an operation's first operand. Unsupported operations are treated as having none.
uint64_t read_operand(uint8_t code, CfiReader &reader) {
    switch (code) {
    case DW_OP_const1u:
        return reader.fixed<uint8_t>();
    case DW_OP_const1s:
        return reader.fixed<int8_t>();
    case DW_OP_const2u:
        return reader.fixed<uint16_t>();
    case DW_OP_const2s:
        return reader.fixed<int16_t>();
    case DW_OP_const4u:
        return reader.fixed<uint32_t>();
    case DW_OP_const4s:
        return reader.fixed<int32_t>();
    case DW_OP_const8u:
    case DW_OP_const8s:
        return reader.fixed<uint64_t>();
    case DW_OP_constu:
    case DW_OP_plus_uconst:
    case DW_OP_regx:
    case DW_OP_bregx:
        return reader.leb();
    default:
        const bool is_signed =
            code == DW_OP_consts || (code >= DW_OP_breg0 && code <= DW_OP_breg31);
        return is_signed ? reader.signed_leb() : 0;
    }
}

} // namespace

void decode_expression(std::span<const uint8_t> bytes, std::vector<Operation> &operations) {
    for (CfiReader reader(bytes); !reader.rest().empty();) {
        const auto code = reader.fixed<uint8_t>();
        const uint64_t first = read_operand(code, reader);
        const uint64_t second = code == DW_OP_bregx ? reader.signed_leb() : 0;
        // No operation has the code 0.
        operations.push_back(reader.failed() ? Operation{} : Operation{code, first, second});
    }
}

Value evaluate(std::span<const Operation> operations, const Registers &registers,
               const StackCopy &stack) {
    return Evaluator(registers, stack).run(operations);
}

} // namespace perfattach
