// SPDX-License-Identifier: MIT
#pragma once

#include "profiler/sources/periods.hpp"

namespace perfattach {

// One event of the ring source. It may be several of the set's, which differ only in their periods
// and of which one runs at a time.
class RingEvent {
public:
    explicit RingEvent(ProfilerOptions options);

    // Returns false if it has only one period already.
    bool keep_one_period() { return choice_.keep_one(); }
    // The kernel's events, before they ask for any part of a sample.
    std::vector<Event> variants() const;
    size_t current() const { return choice_.current(); }
    // Returns 0 if the event is opened as the caller gave it.
    uint64_t period_of(size_t variant) const {
        return choice_.periods().empty() ? 0 : choice_.periods()[variant];
    }
    uint64_t fastest_hz() const;
    // Slows a clock's sampling of short tasks to what `ring_bytes` can hold.
    void fit_periods_to(size_t ring_bytes);
    uint32_t longest_copy() const;
    // The stack copy with which `ring_bytes` hold enough of a variant's samples.
    uint32_t copy_size(size_t ring_bytes, size_t variant) const;

    // Accounts for a record, whose period may be 0, and returns the events that it stands for.
    uint64_t receive(size_t variant, uint64_t period);
    // Returns the weight of a sample that is passed on, or 0 to drop it.
    uint64_t weigh(uint64_t period, bool is_first_of_task);
    // Returns true if current() has changed.
    bool choose_period(uint64_t lost, uint64_t forks);

    uint64_t clock_period() const { return options_.clock_period; }
    uint64_t received() const { return received_; }
    uint64_t weight() const { return weight_; }
    // The events that its samples stand for, after downsampling.
    uint64_t accounted() const { return weight_ + downsampled_to_ - downsampled_from_; }

private:
    uint64_t hz_of(uint64_t period) const;

    ProfilerOptions options_;
    PeriodChoice choice_;
    Downsampler downsampler_;
    uint64_t received_ = 0;
    uint64_t weight_ = 0;
    uint64_t downsampled_from_ = 0;
    uint64_t downsampled_to_ = 0;
};

// The ring for each CPU if memory were no limit, and the smallest whose copies are as long.
size_t wanted_ring_bytes(std::span<const RingEvent> events);
size_t ring_bytes_for_copies(std::span<const RingEvent> events);

} // namespace perfattach
