// SPDX-License-Identifier: MIT
#pragma once

// The periods at which events are sampled, where the kernel's own way would give wrong shares.

#include "profiler/options.hpp"

#include <random>

namespace perfattach {

// The kernel tunes a software event to a rate so badly that most of it can go unsampled, so the
// sources do that themselves.
bool needs_own_tuning(const ProfilerOptions &options);

// The event with a fixed period.
Event with_period(Event event, uint64_t period);

// A period about 3.8% shorter. Work that repeats with the period asked for would always be sampled
// at the same point; this one drifts through it in 26 samples. A task's timer rests during context
// switches, which was seen to cancel a drift of 1%.
uint64_t drifting(uint64_t period);

// Passes on as many samples as a longer period would have given.
class Downsampler {
public:
    explicit Downsampler(uint64_t period);

    void set_period(uint64_t period);
    // Gives the weight of a sample that stands for so many events, or 0 if it is to be dropped.
    uint64_t weigh(uint64_t events);

private:
    int64_t period_;
    std::minstd_rand random_;
    int64_t balance_;
    int64_t threshold_;
};

// Chooses which one of several events, that differ only in their periods, the ring source samples.
// An event's period cannot be changed in the threads that have inherited it.
class PeriodChoice {
public:
    explicit PeriodChoice(const ProfilerOptions &options);

    // The first is the one to begin with. Empty if the event is to be opened as it was given.
    const std::vector<uint64_t> &periods() const { return periods_; }
    size_t current() const { return current_; }
    // What the samples are to be thinned to, as short tasks may call for a shorter period.
    uint64_t sufficient_period() const { return sufficient_; }

    // For want of descriptors. False if there is only one.
    bool keep_one();

    // `events` is the sum of the periods of all samples so far, lost ones too, and `forks` the
    // number of tasks that have been made. True if another is current now.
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
