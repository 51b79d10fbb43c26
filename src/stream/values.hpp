// SPDX-License-Identifier: MIT
#pragma once

#include <array>
#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

namespace perfattach {

// What a number on a sample measures, in the terms of pprof.
struct ValueType {
    std::string name;
    std::string unit;
};

// The positions in Values. value_types_for() has an entry for each.
enum ValueIndex : uint8_t {
    sample_count,
    event_weight, // the events that the samples stand for: the sum of their periods
    most_values,
};

// The numbers of a sample, or their sums for a stack or a profile.
using Values = std::array<uint64_t, most_values>;

inline void add_values(Values &sum, const Values &values) {
    for (size_t i = 0; i < sum.size(); i++) {
        sum[i] += values[i];
    }
}

// The types of the values that the samples of an event have, by ValueIndex.
inline std::vector<ValueType> value_types_for(const std::string &event, std::string_view unit) {
    return {
        {"samples", "count"},
        unit == "ns" ? ValueType{"cpu", "nanoseconds"} : ValueType{event, "count"},
    };
}

} // namespace perfattach
