// SPDX-License-Identifier: MIT
#pragma once

#include "cli/stat/rows.hpp"

namespace perfattach::cli {

// Such as "CPU0", "S0-D0-C1", "S0" or "xz-1234", as in perf; or "" for the whole target.
std::string place_label(const Place &place);

// An event with the term `percore` has one row for each core, under the core's first CPU.
void move_percore_counts(std::span<perf_set_count> counts);

// Sums counts by CPU, core or socket.
class CpuPlaces {
public:
    explicit CpuPlaces(RowsPer rows_per);

    std::vector<PlaceReading> sum(std::span<const perf_set_count> counts,
                                  std::span<const perf_set_event> events,
                                  Explanations &explanations);

private:
    const Place &place_of(int cpu);

    RowsPer rows_per_;
    std::map<int, Place> known_;
};

// The rows in perf's order: by place for cores and sockets, and otherwise by event.
struct PlacedRow {
    const PlaceReading *at;
    const StatRow *row;
};
std::vector<PlacedRow> rows_in_order(std::span<const PlaceReading> places,
                                     const StatOptions &options);

} // namespace perfattach::cli
