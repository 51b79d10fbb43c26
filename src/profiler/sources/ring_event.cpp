// SPDX-License-Identifier: MIT
#include "profiler/sources/ring_event.hpp"

#include "kernel/clock.hpp"

namespace perfattach {

RingEvent::RingEvent(ProfilerOptions options)
    : options_(std::move(options)), choice_(options_), downsampler_(options_.clock_period) {}

std::vector<Event> RingEvent::variants() const {
    std::vector<Event> events;
    for (const uint64_t period : choice_.periods()) {
        events.push_back(with_period(options_.event, period));
    }
    if (events.empty()) {
        for (Encoding &encoding : events.emplace_back(options_.event).encodings) {
            encoding.attr.freq = options_.set.sample_hz != 0;
        }
    }
    return events;
}

uint64_t RingEvent::hz_of(uint64_t period) const {
    constexpr uint64_t in_a_burst = 4000;
    return period == 0           ? options_.expected_hz()
           : clock_period() != 0 ? second / period
                                 : in_a_burst;
}

uint64_t RingEvent::fastest_hz() const {
    return hz_of(choice_.periods().empty() ? 0 : std::ranges::min(choice_.periods()));
}

// Every record has the full size, so a small ring needs short stack copies. An extra variant, whose
// short period is downsampled to the requested rate, needs room for more records.
uint32_t RingEvent::copy_size(size_t ring_bytes, size_t variant) const {
    constexpr size_t least_of_extra = size_t{16} << 10;
    const uint64_t hz = hz_of(period_of(variant));
    const bool is_extra = choice_.periods().size() > 1 && variant == (clock_period() != 0 ? 1 : 0);
    const size_t usual = ring_bytes / samples_to_hold(is_extra ? options_.expected_hz() : hz, 32);
    const size_t extra = ring_bytes / samples_to_hold(hz, clock_period() != 0 ? 48 : 250);
    const size_t fitting = is_extra ? std::min(usual, std::max(extra, least_of_extra)) : usual;
    return std::min<size_t>(
        {options_.stack_bytes, largest_ring_copy, std::max<size_t>(fitting, 512) / 8 * 8});
}

uint64_t RingEvent::receive(size_t variant, uint64_t period) {
    if (period == 0) {
        period = choice_.periods().empty() ? options_.set.sample_period : period_of(variant);
    }
    received_++;
    weight_ += period;
    return period;
}

uint64_t RingEvent::weigh(uint64_t period, bool is_first_of_task) {
    downsampled_from_ += period;
    // On average a task exits with half a period unsampled, so add that to its first sample.
    const uint64_t weight = downsampler_.weigh(period + (is_first_of_task ? period / 2 : 0));
    downsampled_to_ += weight;
    return weight;
}

bool RingEvent::choose_period(uint64_t lost, uint64_t forks) {
    const bool has_changed = choice_.update(monotonic_now(), weight_ + lost, forks);
    downsampler_.set_period(choice_.sufficient_period());
    return has_changed;
}

} // namespace perfattach
