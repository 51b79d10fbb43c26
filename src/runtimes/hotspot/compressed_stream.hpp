// SPDX-License-Identifier: MIT
#pragma once

#include <cstdint>
#include <optional>
#include <span>

namespace perfattach {

// HotSpot's encoding of the integers in debugging information. Past the end it returns zeros, and
// sets overran().
class CompressedStream {
public:
    // From 20 on the encoding avoids the byte 0.
    CompressedStream(std::span<const uint8_t> bytes, uint64_t version)
        : rest_(bytes), lowest_(version >= 20 ? 1 : 0) {}

    bool overran() const { return overran_; }

    uint8_t byte() {
        overran_ |= rest_.empty();
        const uint8_t first = overran_ ? 0 : rest_.front();
        rest_ = rest_.subspan(overran_ ? 0 : 1);
        return first;
    }

    // Up to five bytes, each worth 64 times the one before. A byte below 192 is the last.
    uint32_t number() {
        uint32_t sum = 0;
        for (int i = 0; i < 5; i++) {
            const uint32_t next = byte();
            sum += (next - lowest_) << (6 * i);
            if (next < 192) {
                break;
            }
        }
        return sum;
    }

    // In two's complement.
    uint32_t signed_number() {
        const uint32_t folded = number();
        return (folded >> 1) ^ -(folded & 1);
    }

private:
    std::span<const uint8_t> rest_;
    uint32_t lowest_;
    bool overran_ = false;
};

} // namespace perfattach
