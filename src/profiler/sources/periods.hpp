// SPDX-License-Identifier: MIT
#pragma once

// Chooses sampling periods where the kernel's own choice would bias the profile.

#include "profiler/options.hpp"

#include <random>

namespace perfattach {

// The kernel adjusts a software event's period to a frequency so badly that most events can go
// unsampled, so the sources adjust it themselves.
bool needs_own_tuning(const ProfilerOptions &options);

// The event with a fixed period.
Event with_period(Event event, uint64_t period);

// Returns a period about 3.8% shorter. Work that repeats with the requested period would always be
// sampled at the same phase; the shorter period drifts through a cycle in 26 samples. A task's
// timer pauses during context switches, which can cancel a drift of 1%.
uint64_t drifting(uint64_t period);

// Keeps as many samples as a longer period would have produced.
class Downsampler {
public:
    explicit Downsampler(uint64_t period);

    void set_period(uint64_t period);
    // Returns the weight of a sample that represents `events` events, or 0 to drop the sample.
    uint64_t weigh(uint64_t events);

private:
    int64_t period_;
    std::minstd_rand random_;
    int64_t balance_;
    int64_t threshold_;
};

// Adjusts the period of short waits, so that all threads together give a steady rate of samples,
// however many they are and however often they switch.
class WaitPeriod {
public:
    WaitPeriod(const ProfilerOptions &options, size_t cpus);

    uint64_t samples_per_second() const { return rate_; }
    uint64_t period() const { return period_; }
    // The longest that it has been since the last call.
    uint64_t take_longest() { return std::exchange(longest_, period_); }
    uint64_t longest() const { return longest_; }
    void count_sample() { samples_++; }
    void update(uint64_t time);

private:
    uint64_t rate_;
    uint64_t shortest_;
    uint64_t period_;
    uint64_t longest_;
    uint64_t samples_ = 0;
    uint64_t since_ = 0;
};

// Chooses which event the ring source samples, among several that differ only in their periods. An
// event's period cannot be changed in its inherited copies.
class PeriodChoice {
public:
    explicit PeriodChoice(const ProfilerOptions &options);

    // The first is the one to begin with. Empty if the event is to be opened as it was given.
    const std::vector<uint64_t> &periods() const { return periods_; }
    size_t current() const { return current_; }
    // The period to downsample to. Short tasks may need the event's own period to be shorter.
    uint64_t sufficient_period() const { return sufficient_; }

    // Keeps only one period, to save file descriptors. Returns false if there was no other to drop.
    bool keep_one();
    // Lengthens a clock's period for short tasks to at least this, or drops it.
    void limit_short_period(uint64_t least);

    // `events` is the sum of the periods of all samples so far, including lost ones, and `forks` is
    // the number of tasks created. Returns true if current() has changed.
    bool update(uint64_t time, uint64_t events, uint64_t forks);

private:
    struct Totals {
        uint64_t time = 0;
        uint64_t events = 0;
        uint64_t forks = 0;
    };

    size_t choose_for_clock(Totals now);
    size_t choose_for_rate(Totals now);
    size_t choose_for_tasks(Totals now);
    size_t longest_within(uint64_t events) const;

    bool is_clock_;
    uint64_t hz_;
    std::vector<uint64_t> periods_;
    uint64_t sufficient_;
    size_t current_ = 0;
    size_t for_rate_ = 0;
    Totals since_;
    uint64_t hold_ = 0;
    std::array<Totals, 2> window_; // one and two seconds ago, at most
};

} // namespace perfattach
