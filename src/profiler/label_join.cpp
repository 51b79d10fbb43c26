// SPDX-License-Identifier: MIT
#include "profiler/label_join.hpp"

#include "kernel/clock.hpp"
#include "labels/thread_labels.hpp"

#include <algorithm>

namespace perfattach {

Annotations LabelJoin::labels_of(const RawSample &sample) const {
    ThreadLabels *labels = ThreadLabels::find();
    const bool is_ours = labels && pid_ != 0 && sample.pid == pid_ &&
                         sample.wall.role != WallClockPart::Role::wait_ended;
    return is_ours ? labels->at(sample.tid, sample.time) : Annotations();
}

// The wait grows slowly, as a quiet moment is often followed by the next burst.
std::chrono::milliseconds LabelJoin::longest_wait() {
    const ThreadLabels *labels = ThreadLabels::find();
    if (!labels || pid_ == 0) {
        return std::chrono::milliseconds::max();
    }
    const uint64_t now = monotonic_now();
    const double elapsed = static_cast<double>(now - std::exchange(measured_at_, now)) / 1e6;
    const double laps = labels->laps();
    const double eighth_of_a_lap = elapsed / 8 / std::max(laps - std::exchange(laps_, laps), 1e-9);
    const double most = std::min(static_cast<double>(2 * wait_.count()), 60e3);
    wait_ =
        std::chrono::milliseconds(std::max(static_cast<int>(std::min(eighth_of_a_lap, most)), 2));
    return wait_;
}

} // namespace perfattach
