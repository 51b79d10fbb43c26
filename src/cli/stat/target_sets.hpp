// SPDX-License-Identifier: MIT
#pragma once

#include "cli/common/event_set.hpp"
#include "cli/stat/places.hpp"

namespace perfattach::cli {

// The sets that count stat's target: one for each listed process or thread, or else just one.
class TargetSets {
public:
    // `pid` is that of a command that is the target.
    TargetSets(const std::string &events, const StatOptions &options, pid_t pid);

    void start();
    void stop();

    const std::vector<perf_set_event> &events() const { return sets_.front().events(); }

    // What was counted since the last call.
    std::vector<PlaceReading> take();

private:
    std::vector<PlaceReading> take_sums();
    std::vector<PlaceReading> take_threads();
    perfattach_error explain(uint32_t event);

    const StatOptions &options_;
    CpuPlaces cpu_places_;
    std::vector<EventSet> sets_;
    std::vector<Place> listed_threads_; // With -t, that of each set.
};

} // namespace perfattach::cli
