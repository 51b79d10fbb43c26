// SPDX-License-Identifier: MIT
#include "events/indirect_functions.hpp"

#include "binary/elf_tables.hpp"
#include "unwind/instruction.hpp"

#include <fcntl.h>
#include <unistd.h>

namespace perfattach {
namespace {

constexpr size_t decoder_margin = 32;

// `lea ADDRESS(%rip), %reg`; and in a program with fixed addresses, `mov $ADDRESS, %reg`.
void find_x86_addresses(std::span<const uint8_t> code, uint64_t start, bool is_fixed, auto add) {
    for (size_t at = 0; at < code.size();) {
        const uint8_t *bytes = &code[at];
        const size_t length = x86_64_instructions.decode(bytes).length;
        if (length == 0) {
            return;
        }
        int32_t operand = 0;
        std::memcpy(&operand, bytes + length - std::min(length, sizeof operand), sizeof operand);
        at += length;
        if (length == 7 && (bytes[0] & 0xfb) == 0x48 && bytes[1] == 0x8d &&
            (bytes[2] & 0xc7) == 5) {
            add(start + at + operand);
        } else if (is_fixed && ((length == 5 && (bytes[0] & 0xf8) == 0xb8) ||
                                (length == 7 && (bytes[0] & 0xf8) == 0x48 && bytes[1] == 0xc7))) {
            add(operand);
        }
    }
}

// `adrp xN, PAGE` and later `add xM, xN, #OFFSET`; or `adr xN, ADDRESS`.
void find_arm64_addresses(std::span<const uint8_t> code, uint64_t start, auto add) {
    std::array<std::optional<uint64_t>, 32> pages{};
    for (size_t at = 0; at + 4 <= code.size(); at += 4) {
        uint32_t word = 0;
        std::memcpy(&word, &code[at], sizeof word);
        const uint64_t distance =
            ((((word >> 3) & 0x1ffffc) | ((word >> 29) & 3)) ^ 0x100000) - uint64_t{0x100000};
        if ((word & 0x9f000000) == 0x90000000) {
            pages[word & 31] = (((start + at) >> 12) + distance) << 12;
        } else if ((word & 0x9f000000) == 0x10000000) {
            add(start + at + distance);
        } else if (const auto page = pages[(word >> 5) & 31];
                   page && (word & 0xffc00000) == 0x91000000) {
            add(*page + ((word >> 10) & 0xfff));
        }
    }
}

} // namespace

std::optional<uint64_t> chosen_implementation(const ElfFile &file, uint64_t resolver,
                                              const std::string &task, const Extent &mapping) {
    const auto offset = file.file_offset(resolver);
    if (!offset || *offset - mapping.file_offset >= mapping.limit - mapping.start) {
        return std::nullopt;
    }
    const uint64_t bias = mapping.start + *offset - mapping.file_offset - resolver;
    const uint32_t type = file.machine() == EM_AARCH64 ? R_AARCH64_IRELATIVE : R_X86_64_IRELATIVE;
    const Fd memory(open((task + "/mem").c_str(), O_RDONLY | O_CLOEXEC));
    std::optional<uint64_t> chosen;
    for_each_relocation(file, [&](const Elf64_Rela &relocation, const Section &) {
        uint64_t value = 0;
        // Until the loader has been there, the slot has what the file has.
        if (ELF64_R_TYPE(relocation.r_info) == type &&
            static_cast<uint64_t>(relocation.r_addend) == resolver &&
            pread(memory.get(), &value, sizeof value,
                  static_cast<off_t>(bias + relocation.r_offset)) == sizeof value &&
            value !=
                file.reader().get<uint64_t>(file.file_offset(relocation.r_offset).value_or(0))) {
            chosen = value - bias;
        }
    });
    return chosen;
}

// A label inside a function is no implementation, so a resolver's own addresses are left out.
std::set<uint64_t> possible_implementations(const ElfFile &file, uint64_t resolver, uint64_t size) {
    constexpr uint64_t longest_resolver = 4096;
    std::set<uint64_t> found;
    const auto offset = file.file_offset(resolver);
    if (!offset || size > longest_resolver) {
        return found;
    }
    std::vector<uint8_t> bytes(decoder_margin + size + decoder_margin);
    const std::span<uint8_t> code = std::span(bytes).subspan(decoder_margin, size);
    file.reader().read(*offset, code.data(), code.size());
    const auto add = [&](uint64_t address) {
        const auto holds = [&](const Section &section) {
            return (section.flags & SHF_EXECINSTR) != 0 && address - section.address < section.size;
        };
        if (address - resolver >= size && std::ranges::any_of(file.sections(), holds)) {
            found.insert(address);
        }
    };
    if (file.machine() == EM_X86_64) {
        find_x86_addresses(code, resolver, file.reader().get<Elf64_Ehdr>(0).e_type == ET_EXEC, add);
    } else if (file.machine() == EM_AARCH64) {
        find_arm64_addresses(code, resolver, add);
    }
    return found;
}

} // namespace perfattach
