// SPDX-License-Identifier: MIT
#include "profiler/span_clock.hpp"

#include "kernel/clock.hpp"

#include <algorithm>

namespace perfattach {

void SpanClock::start(uint64_t time) {
    running_since_ = ended_ = time;
    began_ = began_.value_or(time);
}

void SpanClock::advance(uint64_t time) {
    duration_ += time - std::exchange(running_since_, time).value_or(time);
    ended_ = time;
}

// The two clocks run at one rate, so their difference changes only when the real time is set or the
// machine sleeps. To measure it anew each time would put small gaps between profiles.
void SpanClock::follow_real_time() {
    const uint64_t before = monotonic_now();
    const uint64_t real =
        std::chrono::nanoseconds(std::chrono::system_clock::now().time_since_epoch()).count();
    const uint64_t after = monotonic_now();
    constexpr uint64_t margin = second / 1000;
    if (real + margin < before + to_real_time_ || real > after + to_real_time_ + margin) {
        to_real_time_ = real - after;
    }
}

void SpanClock::take(Profile &profile) {
    follow_real_time();
    const uint64_t end = began_ ? ended_ : monotonic_now();
    profile.time_ns = std::exchange(began_, running_since_).value_or(end) + to_real_time_;
    profile.end_ns = end + to_real_time_;
    profile.duration_ns = std::exchange(duration_, 0);
}

// Samples are drained a moment after the end is noted, so some are a little later.
void SpanClock::convert_samples(Profile &profile) const {
    const uint64_t last = std::max(profile.end_ns, profile.time_ns + 1) - 1;
    for (Profile::Stack &stack : profile.stacks) {
        for (TimedWeight &sample : stack.times) {
            sample.time = std::clamp(sample.time + to_real_time_, profile.time_ns, last);
        }
    }
}

} // namespace perfattach
