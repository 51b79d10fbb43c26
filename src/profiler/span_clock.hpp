// SPDX-License-Identifier: MIT
#pragma once

#include "profile/profile.hpp"

#include <optional>

namespace perfattach {

// Keeps when each profile began and ended, and how long the profiler ran in between. Its arguments
// are monotonic times.
class SpanClock {
public:
    bool is_running() const { return running_since_.has_value(); }

    void start(uint64_t time);
    // Extends the current profile up to `time`.
    void advance(uint64_t time);
    void stop() { running_since_.reset(); }

    // Sets the profile's times. While the profiler runs, the next one begins where it ends.
    void take(Profile &profile);
    // Converts the times of the last taken profile's samples to times since the Unix epoch.
    void convert_samples(Profile &profile) const;

private:
    void follow_real_time();

    std::optional<uint64_t> began_;
    std::optional<uint64_t> running_since_;
    uint64_t ended_ = 0;
    uint64_t duration_ = 0;
    uint64_t to_real_time_ = 0;
};

} // namespace perfattach
