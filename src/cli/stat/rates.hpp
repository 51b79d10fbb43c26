// SPDX-License-Identifier: MIT
// The figure beside each count.
#pragma once

#include "cli/stat/rows.hpp"

namespace perfattach::cli {

// A figure derived from a row, such as {"1.52", "instructions per cycle"}, or two empty strings.
struct Rate {
    std::string number;
    std::string label;
};
Rate rate_of(const StatRow &row, const PlaceReading &place, double seconds);

// The same as perf has it: with its labels and digits, and rates per second of CPU time.
Rate perf_rate_of(const StatRow &row, const PlaceReading &place, double seconds);

} // namespace perfattach::cli
