// SPDX-License-Identifier: MIT
#pragma once

#include "unwind/frame_rule.hpp"

#include <array>
#include <cstdint>
#include <span>

namespace perfattach {

// A 64-bit thread's user registers, by DWARF number. Some become unknown during unwinding.
class Registers {
public:
    // What to put in perf_event_attr::sample_regs_user for from_perf().
    static uint64_t perf_mask();
    static Registers from_perf(std::span<const uint64_t> values);
    // The kernel's struct pt_regs: 21 words on x86-64, and the first 34 on arm64.
    static Registers from_pt_regs(std::span<const uint64_t> words);

    bool has(uint64_t number) const { return number <= reg::cfa && ((known_ >> number) & 1) != 0; }
    uint64_t operator[](uint64_t number) const { return values_[number]; }
    void set(uint8_t number, uint64_t value) {
        values_[number] = value;
        known_ |= uint64_t{1} << number;
    }
    void forget(uint8_t number) { known_ &= ~(uint64_t{1} << number); }

private:
    std::array<uint64_t, reg::cfa + 1> values_{};
    uint64_t known_ = 0;
};

// Removes arm64's pointer authentication code from a saved return address.
uint64_t without_signature(uint64_t address);

} // namespace perfattach
