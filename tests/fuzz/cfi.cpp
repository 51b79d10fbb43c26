// SPDX-License-Identifier: MIT
// The input is an offset into a function, a CIE's instructions with their length, and an FDE's.
#include "target.hpp"
#include "unwind/cfi_program.hpp"
#include "unwind/dwarf_expression.hpp"

#include <algorithm>

using namespace perfattach;
using namespace fuzz;

FUZZ(cfi) {
    const std::span bytes(reinterpret_cast<const uint8_t *>(input.data()), input.size());
    if (bytes.size() < 2 || bytes[1] > bytes.size() - 2) {
        return;
    }
    const auto middle = bytes.begin() + 2 + bytes[1];
    const CommonCfi common{.data_alignment = -uint64_t{8},
                           .program = {bytes.begin() + 2, middle},
                           .return_register = reg::return_address};
    const FrameRule rule = stated_rule({&common, 0, 256, {middle, bytes.end()}}, bytes[0]);

    const std::array<uint64_t, 4> stack{};
    Registers registers;
    registers.set(reg::sp, 0);
    registers.set(reg::cfa, 16);
    const auto check = [&](const Recovery &recovery) {
        require(recovery.target <= reg::cfa && recovery.base <= reg::cfa);
        if (recovery.operations != 0) {
            require(recovery.offset + size_t{recovery.operations} <= rule.operations.size());
            evaluate(std::span(rule.operations).subspan(recovery.offset, recovery.operations),
                     registers, StackCopy({0, std::as_bytes(std::span(stack))}));
        }
    };
    check(rule.cfa);
    std::ranges::for_each(rule.registers, check);
    require(rule.registers.size() <= reg::count &&
            rule.operations.size() <= size_t{129} * (reg::count + 1));
}
