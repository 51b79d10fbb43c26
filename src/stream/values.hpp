// SPDX-License-Identifier: MIT
#pragma once

#include <algorithm>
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

    bool operator==(const ValueType &) const = default;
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

// Adds the values of a profile's further events. Those that a stack lacks at the end are 0.
inline void add_values(std::vector<uint64_t> &sum, const std::vector<uint64_t> &values) {
    sum.resize(std::max(sum.size(), values.size()));
    for (size_t i = 0; i < values.size(); i++) {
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

// An event and its unit, as the C API has them, in the terms of pprof.
inline ValueType value_type_of(const ValueType &event) {
    return {event.name, event.unit == "ns"   ? "nanoseconds"
                        : event.unit.empty() ? "count"
                                             : event.unit};
}

// The types of the values that the samples of an event have, by ValueIndex.
inline std::vector<ValueType> value_types_for(const std::string &event, std::string_view unit,
                                              bool is_wall = false) {
    std::vector<ValueType> types{
        {"samples", "count"},
        unit == "ns" ? ValueType{"cpu", "nanoseconds"} : value_type_of({event, std::string(unit)}),
    };
    if (is_wall) {
        types.push_back({"wall", "nanoseconds"});
    }
    return types;
}

} // namespace perfattach
