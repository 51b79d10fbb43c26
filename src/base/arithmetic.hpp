// SPDX-License-Identifier: MIT
#pragma once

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
    using Wide = __uint128_t;
#else
    using Wide = long double;
#endif
    constexpr uint64_t most = std::numeric_limits<uint64_t>::max();
    const Wide result = (static_cast<Wide>(value) * multiplier + divisor / 2) / divisor;
    return result >= most ? most : static_cast<uint64_t>(result);
}

} // namespace perfattach
