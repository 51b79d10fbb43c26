// SPDX-License-Identifier: MIT
#include "unwind/instruction.hpp"

#include <cstring>
#include <string_view>

namespace perfattach {
namespace x86_64 {
namespace {

using namespace std::string_view_literals;
using Flow = Instruction::Flow;

// What follows each opcode. '.': nothing. 'b', 'w', 'z', 'v', 'q': an immediate of 1, 2, 2 or 4,
// 2 to 8, or 8 bytes. 'm': a ModRM operand; 'B' and 'Z': that and an immediate. '!': not followed.
constexpr std::string_view one_byte_forms = "mmmmbz!!mmmmbz!!mmmmbz!!mmmmbz!!"
                                            "mmmmbz!!mmmmbz!!mmmmbz!!mmmmbz!!"
                                            "!!!!!!!!!!!!!!!!................"
                                            "!!!m!!!!zZbB!!!!bbbbbbbbbbbbbbbb"
                                            "BZ!Bmmmmmmmmmmm!..........!....."
                                            "qqqq....bz......bbbbbbbbvvvvvvvv"
                                            "BBw.!!BZ!.!!!!!!mmmm!!!.mmmmmmmm"
                                            "bbbb!!!!zz!b!!!!!!!!!.mm......mm";
constexpr std::string_view two_byte_forms = "mmmm!.!!!!!!!m!!mmmmmmmmmmmmmmmm"
                                            "!!!!!!!!mmmmmmmm!.!.!!!!!!!!!!!!"
                                            "mmmmmmmmmmmmmmmmmmmmmmmmmmmmmmmm"
                                            "mmmmmmmmmmmmmmmmBBBBmmm.mmmmmmmm"
                                            "zzzzzzzzzzzzzzzzmmmmmmmmmmmmmmmm"
                                            "!!.mBm!!!!!mBmmmmmmmmmmmm!Bmmmmm"
                                            "mmBmBBBm........mmmmmmmmmmmmmmmm"
                                            "mmmmmmmmmmmmmmmmmmmmmmmmmmmmmmm!";
constexpr std::string_view prefixes = "\x26\x2e\x36\x3e\x64\x65\x66\x67\xf0\xf2\xf3";

// Registers as instructions number them, and their DWARF numbers.
enum : uint8_t { rsp = 4, rbp = 5, no_base = 16 };
constexpr std::array<uint8_t, 16> dwarf_numbers{0, 2, 1,  3,  7,  6,  4,  5,
                                                8, 9, 10, 11, 12, 13, 14, 15};

struct Encoding {
    uint8_t length = 0; // 0 if it is not understood
    uint8_t map = 0;    // 0 for one-byte opcodes
    uint8_t opcode = 0;
    uint8_t rex = 0;
    bool is_short = false;
    bool has_operands = false;
    bool in_memory = false;
    uint8_t reg = 0;
    uint8_t base = no_base; // the other register, or the only one in an address
    int64_t displacement = 0;
    int64_t immediate = 0;

    bool is_wide() const { return (rex & 8) != 0; }
    bool names(uint8_t number) const { return !in_memory && base == number; }
    bool points_from(uint8_t number) const { return in_memory && base == number; }
};

int64_t take_signed(const uint8_t *&code, size_t size) {
    uint64_t value = 0;
    std::memcpy(&value, code, size);
    code += size;
    const size_t spare = (64 - (8 * size)) % 64;
    return static_cast<int64_t>(value << spare) >> spare;
}

char take_opcode(const uint8_t *&code, Encoding &encoding) {
    for (int i = 0; i < 12 && prefixes.find(static_cast<char>(*code)) != std::string_view::npos;
         i++) {
        encoding.is_short |= *code++ == 0x66;
    }
    if ((*code & 0xf0) == 0x40) {
        encoding.rex = *code++;
    }
    if (*code == 0x0f) {
        encoding.map = 1;
        code++;
        if (*code == 0x38 || *code == 0x3a) {
            encoding.map = *code++ == 0x38 ? 2 : 3;
        }
    } else if (*code == 0xc5) { // VEX, in two bytes
        encoding.map = 1;
        code += 2;
    } else if (*code == 0xc4 || *code == 0x62) { // VEX in three, and EVEX in four
        encoding.map = code[1] & 7;
        code += *code == 0xc4 ? 3 : 4;
    }
    encoding.opcode = *code++;
    if (encoding.map <= 1) {
        return (encoding.map == 0 ? one_byte_forms : two_byte_forms)[encoding.opcode];
    }
    return encoding.map == 3 ? 'B' : 'm';
}

void take_operands(const uint8_t *&code, Encoding &encoding) {
    const uint8_t mode = *code >> 6;
    uint8_t base = *code & 7;
    encoding.has_operands = true;
    encoding.reg = ((*code++ >> 3) & 7) | ((encoding.rex & 4) << 1);
    encoding.in_memory = mode != 3;
    bool is_indexed = false;
    if (encoding.in_memory && base == rsp) {
        is_indexed = ((*code >> 3) & 7) != rsp || (encoding.rex & 2) != 0;
        base = *code++ & 7;
    }
    const bool is_absolute = mode == 0 && base == rbp;
    if (mode == 1 || mode == 2 || is_absolute) {
        encoding.displacement = take_signed(code, mode == 1 ? 1 : 4);
    }
    if (!is_indexed && !is_absolute) {
        encoding.base = base | ((encoding.rex & 1) << 3);
    }
}

size_t immediate_size(char form, const Encoding &encoding) {
    // Of this group only TEST has an immediate.
    if (encoding.map == 0 && (encoding.opcode & 0xfe) == 0xf6 && (encoding.reg & 7) < 2) {
        form = encoding.opcode == 0xf6 ? 'b' : 'z';
    }
    const size_t natural = encoding.is_short && !encoding.is_wide() ? 2 : 4;
    switch (form) {
    case 'b':
    case 'B':
        return 1;
    case 'w':
        return 2;
    case 'z':
    case 'Z':
        return natural;
    case 'v':
        return encoding.is_wide() ? 8 : natural;
    case 'q':
        return 8;
    default:
        return 0;
    }
}

Encoding parse(const uint8_t *start) {
    Encoding encoding;
    const uint8_t *code = start;
    const char form = take_opcode(code, encoding);
    if (form != '!') {
        if (form == 'm' || form == 'B' || form == 'Z') {
            take_operands(code, encoding);
        }
        encoding.immediate = take_signed(code, immediate_size(form, encoding));
        encoding.length = code - start;
    }
    return encoding;
}

bool matches(const uint8_t *code, std::string_view bytes) {
    return std::memcmp(code, bytes.data(), bytes.size()) == 0;
}

void describe_indirect(const Encoding &encoding, const uint8_t *code, Instruction &result) {
    const int operation = encoding.reg & 7;
    if (operation == 2) {
        result.flow = Flow::call;
    } else if (operation == 6) {
        result.sp_change = -8;
    } else if (operation == 4 && matches(code + encoding.length - 6, "\xff\x25")) {
        // A jump through the GOT. A PLT's first entry has two words for the loader on the stack.
        result.flow = Flow::leave;
        result.sp_change = matches(code - 6, "\xff\x35") ? 16 : 0;
    } else if (operation > 2) {
        result.flow = Flow::unknown;
    }
}

// Compilers may put other instructions between the two of a prologue.
bool follows_push_of_fp(const uint8_t *code) {
    constexpr int furthest = 24;
    for (const uint8_t *push = code - 1; push >= code - furthest; push--) {
        // After `push -8(%r10)` the frame is realigned, and only its epilogue shows its size.
        if (*push != 0x55 || matches(push - 3, "\xff\x72\xf8")) {
            continue;
        }
        const uint8_t *at = push + 1;
        while (at < code) {
            const Encoding next = parse(at);
            const bool may_move_sp = next.names(rsp) || (next.opcode & 0xf0) == 0x50;
            at = next.length == 0 || may_move_sp ? code + 1 : at + next.length;
        }
        if (at == code) {
            return true;
        }
    }
    return false;
}

// The 64-bit instructions with a ModRM operand, of which a few may change the stack pointer.
void describe_wide(const Encoding &encoding, const uint8_t *code, Instruction &result) {
    const uint8_t opcode = encoding.opcode;
    const bool is_move = opcode == 0x89 || opcode == 0x8b;
    const bool is_group = opcode == 0x81 || opcode == 0x83 || opcode >= 0xc0;
    const auto sets = [&](uint8_t to, uint8_t from) {
        return (opcode == 0x89 && encoding.names(to) && encoding.reg == from) ||
               (opcode == 0x8b && encoding.reg == to && encoding.names(from)) ||
               (opcode == 0x8d && encoding.reg == to && encoding.points_from(from));
    };
    if ((opcode == 0x81 || opcode == 0x83) && encoding.names(rsp) && encoding.reg % 5 == 0) {
        result.sp_change = encoding.reg == 0 ? encoding.immediate : -encoding.immediate;
    } else if (sets(rsp, rsp) || sets(rsp, rbp)) {
        result.sp_from_fp = sets(rsp, rbp);
        result.sp_change = encoding.displacement;
    } else if (sets(rbp, rsp)) {
        result.fp_from_sp = true;
        result.fp_offset = encoding.displacement;
        result.completes_record = is_move && follows_push_of_fp(code);
    } else if (is_move && encoding.points_from(rsp) && encoding.reg != rsp) {
        result.stores = opcode == 0x89;
        result.transfers[0] = {dwarf_numbers[encoding.reg], encoding.displacement};
    } else if (opcode != 0x39 && opcode != 0x3b) { // CMP changes nothing
        const bool writes_reg = !is_group && ((opcode & 2) != 0 || opcode == 0x8d);
        result.loses_sp = writes_reg ? encoding.reg == rsp : encoding.names(rsp);
    }
}

void describe_simple(const Encoding &encoding, Instruction &result) {
    switch (encoding.opcode) {
    case 0x68:
    case 0x6a:
    case 0x9c:
        result.sp_change = -8;
        break;
    case 0x9d:
        result.sp_change = 8;
        break;
    case 0xc2:
    case 0xc3:
        result.flow = Flow::leave;
        break;
    case 0xc9:
        result.sp_from_fp = true;
        result.transfers[0] = {dwarf_numbers[rbp], 0};
        result.sp_change = 8;
        break;
    case 0xe8:
        result.flow = Flow::call;
        break;
    case 0xe9:
    case 0xeb:
        result.flow = Flow::jump;
        break;
    default:
        if ((encoding.opcode & 0xf0) == 0x70 || (encoding.opcode & 0xfc) == 0xe0) {
            result.flow = Flow::branch;
        }
    }
}

Instruction decode(const uint8_t *code) {
    const Encoding encoding = parse(code);
    Instruction result{.length = encoding.length};
    result.distance = static_cast<int32_t>(encoding.immediate) + int64_t{encoding.length};
    if (encoding.length == 0) {
        result.flow = Flow::unknown;
    } else if (encoding.map != 0) {
        if (encoding.map == 1 && (encoding.opcode & 0xf0) == 0x80) {
            result.flow = Flow::branch;
        } else if (encoding.is_wide() && (encoding.opcode & 0xf0) == 0x40) {
            result.loses_sp = encoding.reg == rsp; // CMOV
        }
    } else if ((encoding.opcode & 0xf0) == 0x50) {
        const int number = (encoding.opcode & 7) | ((encoding.rex & 1) << 3);
        result.stores = encoding.opcode < 0x58;
        result.sp_change = result.stores ? -8 : 8;
        result.transfers[0] = {dwarf_numbers[number], result.stores ? -8 : 0};
        result.loses_sp = number == rsp && !result.stores;
    } else if (encoding.opcode == 0x8f) {
        result.sp_change = 8; // POP to memory
    } else if (encoding.opcode == 0xff) {
        describe_indirect(encoding, code, result);
    } else if (!encoding.has_operands) {
        describe_simple(encoding, result);
    } else if (encoding.is_wide()) {
        describe_wide(encoding, code, result);
    }
    return result;
}

bool follows_call(const uint8_t *code) {
    for (int length = 2; length <= 7; length++) {
        if (code[-length] == 0xe8 || code[-length] == 0xff) {
            const Instruction before = decode(code - length);
            if (before.flow == Flow::call && before.length == length) {
                return true;
            }
        }
    }
    return false;
}

int64_t call_distance(const uint8_t *code) {
    const uint8_t *operand = code - 4;
    return code[-5] == 0xe8 ? take_signed(operand, 4) : 0;
}

bool follows_system_call(const uint8_t *code) {
    return memmem(code - 12, 12, "\x0f\x05", 2) != nullptr;
}

bool follows_fp_reset(const uint8_t *code) {
    const std::string_view before(reinterpret_cast<const char *>(code) - 20, 20);
    const auto has = [&](std::string_view bytes) {
        const size_t at = before.find(bytes, 1);
        // With this bit in a REX prefix, the register is r13.
        return at != std::string_view::npos && (before[at - 1] & 0xf1) != 0x41;
    };
    return has("\x31\xed") || has("\xbd\0\0\0\0"sv) || has("\xc7\xc5\0\0\0\0"sv);
}

bool is_sigreturn(const uint8_t *code) {
    constexpr auto trampoline = "\x48\xc7\xc0\x0f\0\0\0\x0f\x05"sv; // mov $15, %rax; syscall
    return matches(code, trampoline) || matches(code - 7, trampoline) ||
           matches(code - 9, trampoline);
}

bool is_context_exit(const uint8_t *code) {
    constexpr auto endbr64 = "\xf3\x0f\x1e\xfa"sv;
    return !follows_call(code) &&
           matches(code + (matches(code, endbr64) ? 4 : 0), "\x48\x89\xdc"); // mov %rbx, %rsp
}

constexpr InstructionSet instructions{
    decode,           follows_call, call_distance,  follows_system_call,
    follows_fp_reset, is_sigreturn, is_context_exit};

} // namespace
} // namespace x86_64

const InstructionSet x86_64_instructions = x86_64::instructions;

} // namespace perfattach
