// SPDX-License-Identifier: MIT
#pragma once

#include <bit>
#include <cstdint>
#include <limits>

namespace perfattach {

inline uint64_t saturating_add(uint64_t a, uint64_t b) {
    uint64_t sum = 0;
    return __builtin_add_overflow(a, b, &sum) ? std::numeric_limits<uint64_t>::max() : sum;
}

// value * multiplier / divisor, rounded to nearest, and saturating. The divisor is not 0.
inline uint64_t multiply_divide(uint64_t value, uint64_t multiplier, uint64_t divisor) {
#ifdef __SIZEOF_INT128__
    constexpr uint64_t most = std::numeric_limits<uint64_t>::max();
    const __uint128_t result =
        (static_cast<__uint128_t>(value) * multiplier + divisor / 2) / divisor;
    return result >= most ? most : static_cast<uint64_t>(result);
#else
    // Long multiplication, one multiplier bit at a time. The product is kept as a quotient and a
    // remainder.
    uint64_t quotient = 0;
    uint64_t remainder = 0;
    const auto add = [&](uint64_t whole, uint64_t part) {
        const bool carries = part >= divisor - remainder;
        remainder += part - (carries ? divisor : 0);
        quotient = saturating_add(saturating_add(quotient, whole), carries ? 1 : 0);
    };
    for (int bit = std::bit_width(multiplier); bit-- > 0;) {
        add(quotient, remainder);
        if ((multiplier >> bit & 1) != 0) {
            add(value / divisor, value % divisor);
        }
    }
    add(0, divisor / 2);
    return quotient;
#endif
}

} // namespace perfattach
