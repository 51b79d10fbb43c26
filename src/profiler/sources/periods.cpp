// SPDX-License-Identifier: MIT
#include "profiler/sources/periods.hpp"

#include "base/arithmetic.hpp"
#include "kernel/clock.hpp"

#include <algorithm>

namespace perfattach {
namespace {

// The kernel's minimum timer period for clock events, in nanoseconds.
constexpr uint64_t shortest_period = 10'000;
constexpr uint64_t millisecond = second / 1000;

} // namespace

bool needs_own_tuning(const ProfilerOptions &options) {
    return options.set.sample_hz != 0 && !options.event.is_clock() &&
           !options.event.may_multiplex();
}

Event with_period(Event event, uint64_t period) {
    for (Encoding &encoding : event.encodings) {
        encoding.attr.freq = 0;
        encoding.attr.sample_period = period;
    }
    return event;
}

uint64_t drifting(uint64_t period) {
    const uint64_t shorter = multiply_divide(period, 961'803, 1'000'000);
    return shorter >= shortest_period ? shorter : period;
}

Downsampler::Downsampler(uint64_t period)
    : period_(static_cast<int64_t>(period)), random_(monotonic_now()),
      balance_(std::uniform_int_distribution<int64_t>(0, period_)(random_)), threshold_(period_) {}

void Downsampler::set_period(uint64_t period) {
    if (period_ != static_cast<int64_t>(period)) {
        threshold_ = period_ = static_cast<int64_t>(period);
    }
}

uint64_t Downsampler::weigh(uint64_t events) {
    // Some kernels report a longer period for a late clock sample.
    if (events >= static_cast<uint64_t>(period_)) {
        return events;
    }
    balance_ += static_cast<int64_t>(events);
    if (balance_ < threshold_) {
        return 0;
    }
    balance_ -= period_;
    // Randomise the threshold, so that the sample that is kept is not always from the same CPU.
    const int64_t spread = (period_ - static_cast<int64_t>(events)) / 2;
    threshold_ = period_ + std::uniform_int_distribution<int64_t>(-spread, spread)(random_);
    return period_;
}

// Waits are sampled faster than CPUs, as one rate serves all threads.
WaitPeriod::WaitPeriod(const ProfilerOptions &options, size_t cpus)
    : rate_(std::clamp<uint64_t>(2000, 2 * options.expected_hz(), 8 * options.expected_hz())),
      shortest_(second / rate_), period_(shortest_), longest_(shortest_) {
    rate_ *= std::max<size_t>(cpus / 4, 1);
}

void WaitPeriod::update(uint64_t time) {
    const uint64_t elapsed = time - since_;
    if (elapsed < second / 4 && samples_ < rate_ / 2) {
        return;
    }
    // Waits that are longer than the period are all sampled, so the rate can lag far behind it.
    const uint64_t rate = multiply_divide(std::exchange(samples_, 0), second, elapsed + 1);
    const uint64_t wanted =
        std::clamp(multiply_divide(period_, rate, rate_), period_ / 4, period_ * 4);
    // A wait of a second matters even in a crowd.
    period_ = std::clamp(wanted, shortest_, std::max(shortest_, second));
    longest_ = std::max(longest_, period_);
    since_ = time;
}

PeriodChoice::PeriodChoice(const ProfilerOptions &options)
    : is_clock_(options.event.is_clock()), hz_(options.set.sample_hz),
      sufficient_(options.clock_period) {
    if (needs_own_tuning(options)) {
        periods_ = {1, 97, 9973};
    } else if (sufficient_ != 0) {
        periods_ = {drifting(sufficient_)};
        if (options.set.inherits() && sufficient_ >= 2 * millisecond) {
            periods_.push_back(drifting(millisecond));
        }
    }
}

bool PeriodChoice::keep_one() {
    if (periods_.size() < 2) {
        return false;
    }
    periods_ = {periods_[is_clock_ ? 0 : 1]};
    return true;
}

void PeriodChoice::limit_short_period(uint64_t least) {
    if (2 * least > sufficient_) {
        keep_one();
    } else if (periods_.size() > 1) {
        periods_.back() = std::max(periods_.back(), drifting(least));
    }
}

bool PeriodChoice::update(uint64_t time, uint64_t events, uint64_t forks) {
    if (periods_.size() < 2) {
        return false;
    }
    const Totals now{time, events, forks};
    if (!is_clock_) {
        for_rate_ = choose_for_rate(now);
        sufficient_ = periods_[for_rate_];
    }
    const size_t chosen =
        is_clock_ ? choose_for_clock(now) : std::min(for_rate_, choose_for_tasks(now));
    return std::exchange(current_, chosen) != chosen;
}

// Each new task starts a full period, so the period must be short while tasks are being forked. The
// first tasks of a burst are missed, so the short period is held longer each time bursts recur.
size_t PeriodChoice::choose_for_clock(Totals now) {
    if (now.forks != since_.forks) {
        since_ = now;
        hold_ = current_ == 0 ? std::clamp(4 * hold_, 2 * second, 128 * second) : hold_;
    }
    return now.time - since_.time < hold_ ? 1 : 0;
}

size_t PeriodChoice::longest_within(uint64_t events) const {
    return std::max<size_t>(std::ranges::upper_bound(periods_, events) - periods_.begin(), 1) - 1;
}

// The last partial period goes unsampled, so the period must be a small part of the events so far.
size_t PeriodChoice::choose_for_rate(Totals now) {
    const uint64_t elapsed = since_.time == 0 ? 1 : std::max<uint64_t>(now.time - since_.time, 1);
    const uint64_t rate = multiply_divide(now.events - since_.events, second, elapsed);
    const size_t chosen = longest_within(std::min(now.events / 12, rate / hz_ * 10));
    if (since_.time != 0 && elapsed < second && chosen <= for_rate_) {
        return for_rate_;
    }
    since_ = now;
    return chosen;
}

// Each task's last partial period goes unsampled too. The two bounds keep the choice from flapping.
size_t PeriodChoice::choose_for_tasks(Totals now) {
    if (now.time - window_[0].time >= second) {
        window_[1] = std::exchange(window_[0], now);
    }
    const uint64_t forks = now.forks - window_[1].forks;
    const uint64_t each = forks == 0 ? UINT64_MAX : (now.events - window_[1].events) / forks;
    return std::clamp(current_, longest_within(each / 12), longest_within(each / 6));
}

} // namespace perfattach
