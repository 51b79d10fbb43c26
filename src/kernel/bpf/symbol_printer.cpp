// SPDX-License-Identifier: MIT
#include "kernel/bpf/symbol_printer.hpp"

#include "kernel/bpf/syscall.hpp"

#include <array>

namespace perfattach {
namespace {

// A name has at most 511 characters, and a module's 55.
using Text = std::array<char, 640>;

constexpr uint32_t only_key = 0;

Fd create_text(uint32_t flags) {
    return Fd(raw_bpf(BPF_MAP_CREATE, [&](bpf_attr &attr) {
        attr.map_type = BPF_MAP_TYPE_ARRAY;
        attr.key_size = sizeof only_key;
        attr.value_size = sizeof(Text);
        attr.max_entries = 1;
        attr.map_flags = flags;
    }));
}

bool transfer(bpf_cmd command, const Fd &map, Text &text) {
    return raw_bpf(command, [&](bpf_attr &attr) {
               attr.map_fd = map.get();
               attr.key = bpf_pointer(&only_key);
               attr.value = bpf_pointer(text.data());
           }) == 0;
}

// text[0] = 0; bpf_snprintf(text, sizeof text, format, &arguments[0], 8)
Fd load_program(const Fd &text, const Fd &format) {
    constexpr uint8_t move = BPF_ALU64 | BPF_MOV;
    constexpr uint8_t load_wide = BPF_LD | BPF_DW; // takes two slots
    const auto code = std::to_array<bpf_insn>({
        {BPF_LDX | BPF_MEM | BPF_DW, BPF_REG_1, BPF_REG_1, 0, 0},
        {BPF_STX | BPF_MEM | BPF_DW, BPF_REG_10, BPF_REG_1, -8, 0},
        {load_wide, BPF_REG_1, BPF_PSEUDO_MAP_VALUE, 0, text.get()},
        {},
        {BPF_ST | BPF_MEM | BPF_B, BPF_REG_1, 0, 0, 0},
        {move, BPF_REG_2, 0, 0, sizeof(Text)},
        {load_wide, BPF_REG_3, BPF_PSEUDO_MAP_VALUE, 0, format.get()},
        {},
        {move | BPF_X, BPF_REG_4, BPF_REG_10, 0, 0},
        {BPF_ALU64, BPF_REG_4, 0, 0, -8}, // adds
        {move, BPF_REG_5, 0, 0, 8},
        {BPF_JMP | BPF_CALL, 0, 0, 0, BPF_FUNC_snprintf},
        {BPF_JMP | BPF_EXIT, 0, 0, 0, 0},
    });
    return load_raw_program(BPF_PROG_TYPE_RAW_TRACEPOINT, code, "perfattach_name");
}

} // namespace

SymbolPrinter::SymbolPrinter() : text_(create_text(0)) {
    // The verifier accepts a format string only from a read-only, frozen map.
    const Fd format = create_text(BPF_F_RDONLY_PROG);
    Text content{"%pS"};
    if (text_ && format && transfer(BPF_MAP_UPDATE_ELEM, format, content) &&
        raw_bpf(BPF_MAP_FREEZE, [&](bpf_attr &attr) { attr.map_fd = format.get(); }) == 0) {
        program_ = load_program(text_, format);
    }
}

std::optional<std::string> SymbolPrinter::print(uint64_t address) const {
    const int result = raw_bpf(BPF_PROG_TEST_RUN, [&](bpf_attr &attr) {
        attr.test.prog_fd = program_.get();
        attr.test.ctx_in = bpf_pointer(&address);
        attr.test.ctx_size_in = sizeof address;
    });
    Text text{};
    if (result != 0 || !transfer(BPF_MAP_LOOKUP_ELEM, text_, text)) {
        return std::nullopt;
    }
    return std::string(text.data(), strnlen(text.data(), text.size()));
}

} // namespace perfattach
