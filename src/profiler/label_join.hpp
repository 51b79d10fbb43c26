// SPDX-License-Identifier: MIT
#pragma once

#include "labels/label_set.hpp"
#include "stream/raw_sample.hpp"

#include <chrono>

namespace perfattach {

// Gives the samples of this process the labels that their threads had at the time.
class LabelJoin {
public:
    // `pid` is this process's, as the samples have it; or 0 to join nothing.
    explicit LabelJoin(pid_t pid) : pid_(pid) {}

    Annotations labels_of(const RawSample &sample) const;
    // How long samples may wait to be collected, if labels go on changing as they have since the
    // last call.
    std::chrono::milliseconds longest_wait();

private:
    pid_t pid_;
    double laps_ = 0;
    uint64_t measured_at_ = 0;
    std::chrono::milliseconds wait_{0};
};

} // namespace perfattach
