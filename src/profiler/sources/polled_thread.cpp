// SPDX-License-Identifier: MIT
#include "profiler/sources/polled_thread.hpp"

#include "kernel/clock.hpp"

#include <algorithm>

namespace perfattach {

namespace {

// A poll takes about this long and disturbs the thread, so shorter waits are not found in
// proportion to their time.
constexpr uint64_t brief_wait = 150'000;

constexpr uint64_t longest_tick = second / 100;

uint64_t excess(uint64_t a, uint64_t b) {
    return std::max(a, b) - b;
}

} // namespace

void PolledThread::advance(uint64_t time) {
    const uint64_t span = excess(time, reading_.time);
    reading_.time += span;
    reading_.ran += state_ == state_running ? span : 0;
    reading_.waited += state_ == state_runnable ? span : 0;
    may_have_waited_ += first_wait_ == FirstWait::may_go_on && state_ != state_runnable ? span : 0;
}

// A record shows which state it ends, even if that was not known.
void PolledThread::end_state(uint64_t time, bool has_arrived) {
    state_ = !has_arrived ? state_running : may_be_blocked() ? state_blocked : state_runnable;
    reading_.sleeps += state_ == state_blocked ? 1 : 0;
    advance(time);
    if (wait_ && !wait_->ended) {
        wait_->ended = time;
    }
}

void PolledThread::apply(const SwitchFeed::Record &record) {
    using Kind = SwitchFeed::Record::Kind;
    if (record.kind == Kind::born) {
        if (!clock_) {
            clock_.emplace(reading_ = {.time = record.time});
            blocked_at_ = record.time;
            state_ = state_runnable;
            first_wait_ = FirstWait::is_settled;
        }
        return;
    }
    if (first_wait_ == FirstWait::may_go_on) {
        first_wait_ = record.kind == Kind::arrived && !may_be_blocked() ? FirstWait::has_ended
                                                                        : FirstWait::is_settled;
    }
    if (record.kind == Kind::arrived && state_ == state_blocked) {
        const uint64_t absence = excess(record.time, blocked_at_);
        (absence < brief_wait ? brief_absences_ : other_absences_) += absence;
    }
    // A record can be older than the last poll, which then has seen its effect.
    if (record.time > reading_.time) {
        end_state(record.time, record.kind == Kind::arrived);
    }
    state_ = record.kind == Kind::blocked     ? state_blocked
             : record.kind == Kind::preempted ? state_runnable
                                              : state_running;
    if (record.kind == Kind::blocked) {
        reading_.sleeps++;
        blocked_at_ = std::max(record.time, totals_at_);
        if (wait_ && !wait_->ended) {
            wait_->began = blocked_at_;
        }
    }
}

void PolledThread::forget_state() {
    const uint64_t now = monotonic_now();
    // If the record of its exit is among them, it has lived until about now.
    if (!has_gone) {
        advance(now);
        reading_.sleeps++;
    }
    state_.reset();
    blocked_at_ = now;
    if (wait_ && !wait_->ended) {
        wait_->ended = now;
    }
}

void PolledThread::apply(ThreadFiles::Totals totals, uint64_t time,
                         std::optional<bool> is_blocked) {
    if (!clock_) {
        clock_.emplace(reading_ = {time, totals.ran, totals.waited});
        blocked_at_ = time;
    }
    if (is_blocked.value_or(false)) {
        // The record of that is still to come.
        blocked_at_ = may_be_blocked() ? blocked_at_ : time;
        state_ = state_blocked;
        reading_.sleeps++;
    } else if (is_blocked && !state_) {
        state_ = state_running;
    }
    // procfs does not tell a thread on a CPU from one that waits for it, but ticks do.
    if (std::exchange(polled_, totals).ran != totals.ran) {
        ran_changed_at_ = time;
    } else if (state_ == state_running && first_wait_ == FirstWait::may_go_on &&
               time > ran_changed_at_ + (2 * longest_tick)) {
        state_ = state_runnable;
        reading_.waited += excess(reading_.ran, totals.ran);
        may_have_waited_ = excess(may_have_waited_, excess(reading_.ran, totals.ran));
    }
    advance(time);
    if (first_wait_ == FirstWait::has_ended) {
        waited_before_ = excess(totals.waited, reading_.waited + may_have_waited_);
        first_wait_ = FirstWait::is_settled;
    }
    totals.waited -= std::min(totals.waited, waited_before_);

    // No record marks a wakeup, so the wait has been taken to last until the thread got a CPU.
    const uint64_t queued = excess(totals.waited, reading_.waited);
    if (wait_ && wait_->ended) {
        wait_->ended = std::max(excess(*wait_->ended, queued), wait_->seen_at);
    }
    // Long queueing is in the long absences. The scheduler also counts a wakeup as running.
    brief_time_ += excess(std::exchange(brief_absences_, 0),
                          excess(queued, std::exchange(other_absences_, 0)) +
                              excess(totals.ran, reading_.ran));
    // The scheduler adds to a running thread's time only at ticks, and to a wait only at its end.
    reading_.ran = state_ == state_running
                       ? std::clamp(reading_.ran, totals.ran, totals.ran + longest_tick)
                       : totals.ran;
    reading_.waited = std::max(state_ == state_runnable ? reading_.waited : 0, totals.waited);
    if (is_blocked && !*is_blocked && state_ == state_blocked) {
        state_ = state_runnable;
    }
}

// A long wait is always seen, and stands for itself. A brief one stands for all brief ones since
// the last. Any other is seen by chance, and stands for the time between two polls.
std::optional<PolledThread::Weight> PolledThread::end_wait(uint64_t time, uint64_t interval) {
    const std::optional<Wait> wait = std::exchange(wait_, std::nullopt);
    if (!wait) {
        return std::nullopt;
    }
    const uint64_t length = excess(wait->ended.value_or(time), wait->began);
    if (wait->ended && length < brief_wait) {
        return Weight{wait->id, take_brief_time(), false};
    }
    if (!wait->ended || length >= 2 * interval) {
        return Weight{wait->id, length, true};
    }
    return Weight{wait->id, wait->gap != 0 ? std::max(length, wait->gap) : 0, false};
}

WallClockPart PolledThread::take_totals(uint64_t time) {
    totals_at_ = time;
    blocked_at_ = std::max(blocked_at_, time);
    ThreadReading reading = reading_;
    reading.time = time;
    reading.is_blocked = state_ == state_blocked;
    return clock_ ? clock_->advance(reading) : WallClockPart{WallClockPart::Role::totals};
}

} // namespace perfattach
