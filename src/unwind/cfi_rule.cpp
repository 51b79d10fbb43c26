// SPDX-License-Identifier: MIT
#include "unwind/cfi_rule.hpp"

#include "unwind/cfi_reader.hpp"

#include <cstdlib>
#include <elfutils/libdw.h>
#include <memory>
#include <string_view>
#include <utility>

namespace perfattach {
namespace {

constexpr uint64_t most_registers = 256;
constexpr uint64_t longest_expression = 128;
constexpr int deepest_state = 32;

// A letter for each operand: a register, a number, a block, or a digit for so many bytes.
std::optional<std::string_view> operands_of(uint8_t instruction) {
    switch (instruction >= DW_CFA_advance_loc ? instruction & 0xc0 : instruction) {
    case DW_CFA_advance_loc:
    case DW_CFA_restore:
    case DW_CFA_nop:
    case DW_CFA_remember_state:
    case DW_CFA_restore_state:
    case DW_CFA_GNU_window_save: // on arm64, the return address is signed from here on
        return "";
    case DW_CFA_advance_loc1:
        return "1";
    case DW_CFA_advance_loc2:
        return "2";
    case DW_CFA_advance_loc4:
        return "4";
    case DW_CFA_offset:
    case DW_CFA_def_cfa_offset:
    case DW_CFA_def_cfa_offset_sf:
    case DW_CFA_GNU_args_size:
        return "n";
    case DW_CFA_restore_extended:
    case DW_CFA_undefined:
    case DW_CFA_same_value:
    case DW_CFA_def_cfa_register:
        return "r";
    case DW_CFA_offset_extended:
    case DW_CFA_offset_extended_sf:
    case DW_CFA_GNU_negative_offset_extended:
    case DW_CFA_val_offset:
    case DW_CFA_val_offset_sf:
    case DW_CFA_register:
    case DW_CFA_def_cfa:
    case DW_CFA_def_cfa_sf:
        return "rn";
    case DW_CFA_def_cfa_expression:
        return "b";
    case DW_CFA_expression:
    case DW_CFA_val_expression:
        return "rb";
    default:
        return std::nullopt;
    }
}

bool skip_operand(char kind, CfiReader &reader) {
    if (kind <= '9') {
        reader.take(kind - '0');
        return true;
    }
    const uint64_t value = reader.leb();
    if (kind == 'b') {
        return value <= longest_expression && !reader.take(value).empty();
    }
    return kind != 'r' || value < most_registers;
}

// libdw trusts its input: five bytes that name a huge register make it fill 2 GiB, and it copies
// that for each state that is remembered.
bool is_harmless(std::span<const uint8_t> program) {
    CfiReader reader(program);
    int states = 0;
    while (!reader.rest().empty()) {
        const auto instruction = reader.fixed<uint8_t>();
        const auto operands = operands_of(instruction);
        states += instruction == DW_CFA_remember_state ? 1 : 0;
        states -= instruction == DW_CFA_restore_state ? 1 : 0;
        if (!operands || states > deepest_state) {
            return false;
        }
        for (const char kind : *operands) {
            if (!skip_operand(kind, reader)) {
                return false;
            }
        }
    }
    return !reader.failed();
}

// libdw takes CFI only from an ELF file, and reads the whole section. So it is given a file in
// memory whose .eh_frame describes just the one function, at address 0.
std::vector<uint8_t> image_of(const FunctionCfi &function) {
    struct Headers {
        Elf64_Ehdr file;
        std::array<Elf64_Shdr, 3> sections;
        std::array<char, 16> names;
    };
    std::vector<uint8_t> image(sizeof(Headers));
    const auto append = [&](std::span<const uint8_t> bytes) {
        image.insert(image.end(), bytes.begin(), bytes.end());
    };
    const auto put = [&](size_t size, uint64_t value) {
        append({reinterpret_cast<const uint8_t *>(&value), size});
    };
    const CommonCfi &common = *function.common;
    const size_t common_size = 7 + common.factors.size() + common.program.size();
    put(4, common_size);
    put(4, 0);
    put(2, 1); // version 1, and no augmentation
    append(common.factors);
    put(1, common.return_register);
    append(common.program);

    put(4, 20 + function.program.size());
    put(4, common_size + 8); // the way back to the CIE
    put(8, 0);
    put(8, function.size);
    append(function.program);
    put(8, 0);

    Headers headers{.names = {"\0.eh_frame"}};
    headers.file = {
        .e_ident = {ELFMAG0, ELFMAG1, ELFMAG2, ELFMAG3, ELFCLASS64, ELFDATA2LSB, EV_CURRENT},
        .e_type = ET_DYN,
        .e_machine = on_arm64 ? EM_AARCH64 : EM_X86_64,
        .e_version = EV_CURRENT,
        .e_shoff = offsetof(Headers, sections),
        .e_ehsize = sizeof(Elf64_Ehdr),
        .e_shentsize = sizeof(Elf64_Shdr),
        .e_shnum = headers.sections.size(),
        .e_shstrndx = 1};
    headers.sections[1] = {.sh_type = SHT_STRTAB,
                           .sh_offset = offsetof(Headers, names),
                           .sh_size = sizeof headers.names};
    headers.sections[2] = {.sh_name = 1,
                           .sh_type = SHT_PROGBITS,
                           .sh_offset = sizeof headers,
                           .sh_size = image.size() - sizeof headers};
    std::memcpy(image.data(), &headers, sizeof headers);
    return image;
}

// Nearly every expression is a register or the CFA, plus a constant.
bool set_sum(std::span<const Dwarf_Op> steps, Recovery &recovery) {
    const Dwarf_Op &first = steps.front();
    uint64_t base = first.number;
    uint64_t offset = 0;
    if (first.atom == DW_OP_call_frame_cfa &&
        (steps.size() == 1 || (steps.size() == 2 && steps[1].atom == DW_OP_plus_uconst))) {
        base = reg::cfa;
        offset = steps.size() == 2 ? steps[1].number : 0;
    } else if (steps.size() == 1 && base < reg::count &&
               (first.atom == DW_OP_bregx || first.atom == DW_OP_regx)) {
        offset = first.number2;
    } else {
        return false;
    }
    if (!std::in_range<int32_t>(static_cast<int64_t>(offset))) {
        return false;
    }
    recovery.base = base;
    recovery.offset = static_cast<int32_t>(offset);
    return true;
}

Recovery compile(uint8_t target, std::span<const Dwarf_Op> steps, FrameRule &rule) {
    Recovery recovery{.target = target};
    if (steps.size() > 1 && steps.back().atom == DW_OP_stack_value) {
        steps = steps.first(steps.size() - 1);
    } else {
        recovery.is_saved = target != reg::cfa && steps.back().atom != DW_OP_regx;
    }
    if (!set_sum(steps, recovery)) {
        recovery.base = reg::cfa;
        recovery.offset = static_cast<int32_t>(rule.operations.size());
        recovery.operations = steps.size();
        for (const Dwarf_Op &step : steps) {
            rule.operations.push_back({step.atom, step.number, step.number2});
        }
    }
    return recovery;
}

FrameRule::Kind compile(Dwarf_Frame *frame, FrameRule &rule) {
    Dwarf_Op *steps = nullptr;
    size_t count = 0;
    if (dwarf_frame_cfa(frame, &steps, &count) != 0 || count == 0) {
        return FrameRule::Kind::broken;
    }
    rule.cfa = compile(reg::cfa, {steps, count}, rule);
    for (uint8_t target = 0; target < reg::count; target++) {
        std::array<Dwarf_Op, 3> room{};
        if (dwarf_frame_register(frame, target, room.data(), &steps, &count) != 0) {
            return FrameRule::Kind::broken;
        }
        // libdw also calls a register undefined that CFI does not mention, even rbx. So only a
        // return address is taken to be, and the others keep their values.
        const bool is_undefined = count == 0 && steps != nullptr;
        if (is_undefined && target == reg::return_address && target == rule.return_register) {
            return FrameRule::Kind::outermost;
        }
        if (count != 0) {
            const Recovery recovery = compile(target, {steps, count}, rule);
            if (recovery != Recovery{.target = reg::sp, .base = reg::cfa}) {
                rule.registers.push_back(recovery);
            }
        }
    }
    return FrameRule::Kind::stated;
}

} // namespace

FrameRule stated_rule(const FunctionCfi &function, uint64_t address) {
    const CommonCfi *common = function.common;
    if (!common || common->return_register >= reg::count || !is_harmless(common->program) ||
        !is_harmless(function.program)) {
        return {.kind = FrameRule::Kind::broken};
    }
    auto image = image_of(function);
    elf_version(EV_CURRENT);
    const std::unique_ptr<Elf, int (*)(Elf *)> elf(
        elf_memory(reinterpret_cast<char *>(image.data()), image.size()), elf_end);
    const std::unique_ptr<Dwarf_CFI, int (*)(Dwarf_CFI *)> cfi(dwarf_getcfi_elf(elf.get()),
                                                               dwarf_cfi_end);
    Dwarf_Frame *frame = nullptr;
    if (dwarf_cfi_addrframe(cfi.get(), address - function.start, &frame) != 0) {
        return {.kind = FrameRule::Kind::broken};
    }
    const std::unique_ptr<Dwarf_Frame, void (*)(void *)> owner(frame, std::free);
    FrameRule rule{.is_signal = common->is_signal,
                   .return_register = static_cast<uint8_t>(common->return_register)};
    rule.kind = compile(frame, rule);
    return rule.kind == FrameRule::Kind::stated ? rule : FrameRule{.kind = rule.kind};
}

} // namespace perfattach
