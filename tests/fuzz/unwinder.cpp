// SPDX-License-Identifier: MIT
// The input is an ELF file, and its last bytes are also a thread's registers, stack and chain.
#include "unwind/unwinder.hpp"
#include "binary/elf_file.hpp"
#include "target.hpp"

#include <algorithm>

using namespace perfattach;
using namespace fuzz;

namespace {

constexpr size_t memory_limit = size_t{64} << 10;
constexpr uint64_t stack_start = 0x7000000;
constexpr uint64_t jit_start = 0x100000;

struct FuzzedProcess final : CodeMap {
    explicit FuzzedProcess(const Fd &file) : rules(file, memory_limit) {
        const ElfFile elf(file);
        for (const Segment &segment : elf.segments()) {
            code = segment.is_code && segment.size != 0 ? segment : code;
        }
    }

    std::optional<Code> find(uint64_t address) override {
        if (address - code.address < code.size) {
            return Code{&rules, address};
        }
        return address - jit_start < 0x10000 ? std::optional(Code{}) : std::nullopt;
    }

    // Random words would seldom point anywhere, so three bytes choose one that does.
    uint64_t word(const uint8_t *bytes) const {
        const uint64_t number = bytes[1] | (bytes[2] << 8);
        switch (bytes[0] % 8) {
        case 0:
            return number;
        case 1:
            return -number;
        case 2:
            return jit_start + number;
        case 3:
        case 4:
            return stack_start + (number % 160 * 8);
        default:
            return code.address + (number % code.size);
        }
    }

    void check(const std::vector<RawFrame> &frames) {
        require(!frames.empty() && frames.size() <= max_user_frames);
        require(rules.memory() <= memory_limit);
        for (size_t i = 1; i < frames.size(); i++) {
            require(find(frames[i].address) || find(frames[i].address - 1));
        }
    }

    CallFrameInfo rules;
    Segment code{0, 0, 1, true};
};

} // namespace

FUZZ(unwinder) {
    std::array<uint64_t, 192> words{};
    if (input.size() < 3 * words.size()) {
        return;
    }
    const Fd file = file_with(input);
    const auto *end = reinterpret_cast<const uint8_t *>(input.data() + input.size());
    FuzzedProcess process(file);
    for (size_t i = 0; i < words.size(); i++) {
        words[i] = process.word(end - (3 * (i + 1)));
    }
    const std::span all(words);
    // A block of its own, so that the sanitizer sees any read beyond it.
    const std::vector stack(words.begin() + 64, words.end());
    UserState state{Registers::from_pt_regs(all),
                    std::as_bytes(std::span(stack)),
                    all.subspan(40, 12),
                    {words[38], words[39], all.subspan(52, 12)}};
    state.registers.set(reg::sp, stack_start);
    std::vector<RawFrame> frames;
    for (size_t i = 0; i < 16; i++) {
        words[40] = words[i];
        state.registers.set(reg::pc, words[i]);
        unwind(state, process, frames);
        process.check(frames);
    }
    frame_pointer_stack(state.chain, 12, process, frames);
    process.check(frames);
}
