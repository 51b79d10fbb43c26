// SPDX-License-Identifier: MIT
#include "profiler/sources/ring_event.hpp"

#include "kernel/clock.hpp"

#include <bit>

namespace perfattach {
namespace {

// A record's size has 16 bits.
constexpr size_t largest_ring_copy = 65528;

// A ring should hold the samples that arrive while the collector waits for a CPU.
size_t samples_to_hold(uint64_t hz, size_t milliseconds) {
    return std::max<size_t>(4, hz * milliseconds / 1000);
}

} // namespace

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

// Missing some of the shortest tasks does less harm than cutting the stacks of all.
void RingEvent::fit_periods_to(size_t ring_bytes) {
    constexpr uint64_t time_to_hold = second / 1000 * 16;
    if (clock_period() != 0) {
        choice_.limit_short_period(time_to_hold * copy_size(ring_bytes, 0) / ring_bytes);
    }
}

uint32_t RingEvent::longest_copy() const {
    return std::min<size_t>(options_.stack_bytes, largest_ring_copy);
}

// Every record has the full size, so a small ring needs short stack copies. A software event's
// first variant samples every hit, and so needs room for more records.
uint32_t RingEvent::copy_size(size_t ring_bytes, size_t variant) const {
    constexpr size_t least_of_every_hit = size_t{16} << 10;
    const bool is_clock = clock_period() != 0;
    const uint64_t hz = hz_of(period_of(is_clock ? 0 : variant));
    size_t fitting = ring_bytes / samples_to_hold(hz, 32);
    if (!is_clock && choice_.periods().size() > 1 && variant == 0) {
        fitting =
            std::min(ring_bytes / std::max<size_t>(samples_to_hold(options_.expected_hz(), 32), 16),
                     std::max(ring_bytes / samples_to_hold(hz, 250), least_of_every_hit));
    }
    return std::min<size_t>(longest_copy(), std::max<size_t>(fitting, 512) / 8 * 8);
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

size_t wanted_ring_bytes(std::span<const RingEvent> events) {
    constexpr size_t beside_copy = 512;
    constexpr size_t fewest_samples = 16;
    size_t bytes = 0;
    for (const RingEvent &event : events) {
        bytes += (event.longest_copy() + beside_copy) *
                 std::max(samples_to_hold(event.fastest_hz(), 64), fewest_samples);
    }
    return std::max(std::bit_floor(bytes), size_t{512} << 10);
}

size_t ring_bytes_for_copies(std::span<const RingEvent> events) {
    const RingEvent &first = events.front();
    size_t bytes = wanted_ring_bytes(events);
    const uint32_t longest = first.copy_size(bytes / events.size(), 0);
    while (bytes > 4096 && first.copy_size(bytes / 2 / events.size(), 0) == longest) {
        bytes /= 2;
    }
    return bytes;
}

} // namespace perfattach
