// SPDX-License-Identifier: MIT
#include "unwind/instruction.hpp"

#include <cstddef>
#include <cstring>

namespace perfattach {
namespace arm64 {
namespace {

using Flow = Instruction::Flow;

enum : uint8_t { x29 = 29, sp = 31 };
constexpr uint32_t svc = 0xd4000001;

// The instruction `index` places from here.
uint32_t word_at(const uint8_t *code, ptrdiff_t index) {
    uint32_t word = 0;
    std::memcpy(&word, code + (index * 4), sizeof word);
    return word;
}

uint32_t field(uint32_t word, int lowest, int width) {
    return (word >> lowest) & ((1U << width) - 1);
}

int64_t signed_field(uint32_t word, int lowest, int width) {
    return static_cast<int32_t>(word << (32 - lowest - width)) >> (32 - width);
}

bool is_control(uint32_t word) {
    return (word & 0x1c000000) == 0x14000000;
}

bool is_call(uint32_t word) {
    return (word & 0xfc000000) == 0x94000000 || // BL
           (word & 0xfefff000) == 0xd63f0000;   // BLR, also with authentication
}

void describe_control(const uint8_t *code, Instruction &result) {
    const uint32_t word = word_at(code, 0);
    if (is_call(word)) {
        result.flow = Flow::call;
    } else if ((word & 0xfc000000) == 0x14000000) { // B
        result.flow = Flow::jump;
        result.distance = 4 * signed_field(word, 0, 26);
    } else if ((word & 0xff000000) == 0x54000000 || (word & 0x7e000000) == 0x34000000) {
        result.flow = Flow::branch; // B.cond, CBZ, CBNZ
        result.distance = 4 * signed_field(word, 5, 19);
    } else if ((word & 0x7e000000) == 0x36000000) { // TBZ, TBNZ
        result.flow = Flow::branch;
        result.distance = 4 * signed_field(word, 5, 14);
    } else if (word == 0xd65f03c0 || (word & 0xfffffbff) == 0xd65f0bff) { // RET, RETAA, RETAB
        result.flow = Flow::leave;
    } else if ((word & 0xffffffdf) == 0xd61f0200) {
        // BR x16 or x17, as in PLTs and veneers. A PLT's first entry has pushed x16 and x30.
        result.flow = Flow::leave;
        result.sp_change = word_at(code, -4) == 0xa9bf7bf0 ? 16 : 0;
    } else if ((word & 0xfe000000) == 0xd6000000 || (word & 0xffe00000) == 0xd4200000) {
        result.flow = Flow::unknown; // any other jump to a register, and BRK
    }
}

// Loads and stores whose base is the stack pointer.
void describe_transfer(uint32_t word, Instruction &result) {
    const bool is_vector = field(word, 26, 1) != 0;
    const bool is_pair = (word & 0x3a000000) == 0x28000000;
    const uint32_t size = field(word, 30, 2);
    int64_t offset = 0;
    uint32_t indexing = 0; // 1 changes the base afterwards, and 3 before
    if (is_pair) {
        offset = signed_field(word, 15, 7) * (4 << (is_vector ? size : size / 2));
        indexing = field(word, 23, 2);
    } else if ((word & 0x3b200000) == 0x38000000) {
        offset = signed_field(word, 12, 9);
        indexing = field(word, 10, 2);
    } else if ((word & 0x3b000000) == 0x39000000) {
        offset = int64_t{field(word, 10, 12)} * 8;
    } else {
        result.loses_sp = (word & 0xbe800000) == 0x0c800000; // LD1 and similar, post-indexed
        return;
    }
    result.sp_change = indexing % 2 == 1 ? offset : 0;
    if (!is_vector && (is_pair ? size == 2 : size == 3 && field(word, 23, 1) == 0)) {
        result.stores = field(word, 22, 1) == 0;
        result.transfers[0] = {static_cast<uint8_t>(field(word, 0, 5)), indexing == 1 ? 0 : offset};
        if (is_pair) {
            result.transfers[1] = {static_cast<uint8_t>(field(word, 10, 5)),
                                   result.transfers[0].offset + 8};
        }
    }
}

bool uses_stack(uint32_t word) {
    return (word & 0x0a000000) == 0x08000000 && field(word, 5, 5) == sp;
}

bool saves_fp(uint32_t word) {
    Instruction transfer;
    if (uses_stack(word)) {
        describe_transfer(word, transfer);
    }
    // Go's calls of duffzero save x29 too, but with x27.
    return transfer.stores && transfer.transfers[0].which == x29 &&
           transfer.transfers[1].which != 27;
}

// Compilers may put other instructions between the two of a prologue.
bool follows_save_of_fp(const uint8_t *code) {
    for (int index = -1; index >= -8; index--) {
        const uint32_t word = word_at(code, index);
        if (saves_fp(word)) {
            return true;
        }
        if (is_control(word) || field(word, 0, 5) == x29) {
            break;
        }
    }
    return false;
}

// Whether destination register 31 means the stack pointer here, and not the zero register.
bool may_write_sp(uint32_t word) {
    return (word & 0x3f200000) == 0x0b200000 ||                              // ADD, SUB extended
           ((word & 0x1f800000) == 0x12000000 && field(word, 29, 2) != 3) || // AND, ORR, EOR
           (word & 0xffa0f800) == 0x04205000;                                // ADDVL, ADDPL
}

Instruction decode(const uint8_t *code) {
    const uint32_t word = word_at(code, 0);
    const uint32_t to = field(word, 0, 5);
    const uint32_t from = field(word, 5, 5);
    Instruction result{.length = 4};
    if (is_control(word)) {
        describe_control(code, result);
    } else if (uses_stack(word)) {
        describe_transfer(word, result);
    } else if ((word & 0xbf800000) == 0x91000000) { // ADD and SUB of a constant, and so MOV
        const int64_t size = int64_t{field(word, 10, 12)} << (12 * field(word, 22, 1));
        const int64_t change = field(word, 30, 1) != 0 ? -size : size;
        if (to == sp) {
            result.loses_sp = from != sp && from != x29;
            result.sp_from_fp = from == x29;
            result.sp_change = change;
        } else if (to == x29 && from == sp) {
            result.fp_from_sp = true;
            result.fp_offset = change;
            result.completes_record = follows_save_of_fp(code);
        }
    } else if (word >> 16 == 0) { // UDF
        result.flow = Flow::unknown;
    } else {
        result.loses_sp = to == sp && may_write_sp(word);
    }
    return result;
}

bool follows_call(const uint8_t *code) {
    return is_call(word_at(code, -1));
}

int64_t call_distance(const uint8_t *code) {
    const uint32_t word = word_at(code, -1);
    return (word & 0xfc000000) == 0x94000000 ? 4 * (signed_field(word, 0, 26) - 1) : 0;
}

bool follows_system_call(const uint8_t *code) {
    return word_at(code, -1) == svc || word_at(code, -2) == svc || word_at(code, -3) == svc;
}

bool follows_fp_reset(const uint8_t *code) {
    for (int index = -8; index < 0; index++) {
        if (word_at(code, index) == 0xaa1f03fd || word_at(code, index) == 0xd280001d) {
            return true; // mov x29, xzr and mov x29, #0
        }
    }
    return false;
}

bool is_sigreturn(const uint8_t *code) {
    for (int index = -2; index <= 0; index++) {
        if (word_at(code, index) == 0xd2801168 && word_at(code, index + 1) == svc) {
            return true; // mov x8, #139; svc #0
        }
    }
    return false;
}

bool is_context_exit(const uint8_t *code) {
    // nop or bti; mov x0, x19; cbnz x0, setcontext; b exit
    return (word_at(code, 0) & 0xfffff01f) == 0xd503201f && word_at(code, 1) == 0xaa1303e0 &&
           (word_at(code, 2) & 0xff00001f) == 0xb5000000 && word_at(code, 3) >> 26 == 0x05;
}

constexpr InstructionSet instructions{
    decode,           follows_call, call_distance,  follows_system_call,
    follows_fp_reset, is_sigreturn, is_context_exit};

} // namespace
} // namespace arm64

const InstructionSet arm64_instructions = arm64::instructions;

} // namespace perfattach
