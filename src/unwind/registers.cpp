// SPDX-License-Identifier: MIT
#include "unwind/registers.hpp"

namespace perfattach {
namespace {

// The kernel's index of each x86-64 register, by DWARF number. arm64 needs no such table.
using Positions = std::array<uint8_t, 17>;
constexpr Positions in_perf_sample{0, 3, 2, 1, 4, 5, 6, 7, 9, 10, 11, 12, 13, 14, 15, 16, 8};
constexpr Positions in_pt_regs{10, 12, 11, 5, 13, 14, 4, 19, 9, 8, 7, 6, 3, 2, 1, 0, 16};

Registers gather(std::span<const uint64_t> words, const Positions &positions) {
    Registers registers;
    for (uint8_t number = 0; number < reg::count && this_machine != Architecture::other; number++) {
        if (const size_t at = on_arm64 ? number : positions.at(number); at < words.size()) {
            registers.set(number, words[at]);
        }
    }
    return registers;
}

} // namespace

uint64_t Registers::perf_mask() {
    if (this_machine == Architecture::x86_64) {
        return 0xff01ff; // all but the flags and the segments
    }
    return on_arm64 ? (uint64_t{1} << reg::count) - 1 : 0;
}

Registers Registers::from_perf(std::span<const uint64_t> values) {
    return gather(values, in_perf_sample);
}

Registers Registers::from_pt_regs(std::span<const uint64_t> words) {
    return gather(words, in_pt_regs);
}

uint64_t without_signature(uint64_t address) {
#ifdef __aarch64__
    // Which bits hold the signature depends on the kernel's address size, so the CPU strips it.
    // This is XPACLRI, a no-op on a CPU without pointer authentication.
    asm("mov x30, %0; hint #7; mov %0, x30" : "+r"(address) : : "x30");
#endif
    return address;
}

} // namespace perfattach
