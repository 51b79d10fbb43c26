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

// The positions in Values. value_types_for() has an entry for each that callers see.
enum ValueIndex : uint8_t {
    sample_count,
    event_weight, // the events that the samples stand for: the sum of their periods
    wall_time,    // in nanoseconds. Only a wall-clock profile has it, where `event_weight` is CPU
                  // time.
    // The rest only serve to make a thread's times add up.
    exact_time, // the part of `wall_time` that is of waits whose every instance is sampled
    wakeups,    // the number of waits that the samples stand for, if known
    most_values,
};

// The numbers of a sample, or their sums for a stack or a profile.
using Values = std::array<uint64_t, most_values>;

inline void add_values(Values &sum, const Values &values) {
    for (size_t i = 0; i < sum.size(); i++) {
        sum[i] += values[i];
    }
}

// One sample of a timeline.
struct TimedWeight {
    uint64_t time;
    uint64_t weight;
};

// What orders stacks by importance.
inline uint64_t rank_of(const Values &values) {
    return values[wall_time] != 0 ? values[wall_time] : values[sample_count];
}

// The types of the values that the samples of an event have, by ValueIndex.
inline std::vector<ValueType> value_types_for(const std::string &event, std::string_view unit,
                                              bool is_wall = false) {
    std::vector<ValueType> types{
        {"samples", "count"},
        unit == "ns" ? ValueType{"cpu", "nanoseconds"} : ValueType{event, "count"},
    };
    if (is_wall) {
        types.push_back({"wall", "nanoseconds"});
    }
    return types;
}

} // namespace perfattach
