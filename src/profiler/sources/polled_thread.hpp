// SPDX-License-Identifier: MIT
#pragma once

#include "kernel/thread_files.hpp"
#include "profiler/sources/switch_feed.hpp"
#include "profiler/sources/thread_clock.hpp"

namespace perfattach {

// One thread's time, from polls of procfs and the switch records between them. The polls have the
// scheduler's totals. The records have the times of its waits, and all after its last poll.
class PolledThread {
public:
    // A wait whose stack a poll has taken.
    struct Wait {
        uint64_t id;
        uint64_t gap; // since the round of polls before that one; 0 unless it was found by chance
        uint64_t began;
        uint64_t seen_at;
        std::optional<uint64_t> ended;
    };

    // What a wait's stack stands for.
    struct Weight {
        uint64_t id;
        uint64_t time;
        bool is_exact;
    };

    explicit PolledThread(pid_t process) : pid(process) {}

    bool has_reading() const { return clock_.has_value(); }
    uint64_t time() const { return reading_.time; }
    bool may_be_blocked() const { return state_.value_or(state_blocked) == state_blocked; }
    bool is_in_known_wait() const { return wait_ && !wait_->ended; }

    void apply(const SwitchFeed::Record &record);
    // Records may have been lost.
    void forget_state();
    // `is_blocked` is nullopt if the poll read only the totals.
    void apply(ThreadFiles::Totals totals, uint64_t time, std::optional<bool> is_blocked);

    void begin_wait(uint64_t id, uint64_t gap, uint64_t time) {
        wait_ = {id, gap, blocked_at_, time};
    }
    // `interval` is the usual time between polls.
    std::optional<Weight> end_wait(uint64_t time, uint64_t interval);
    // The time in brief waits that no stack stands for yet.
    uint64_t brief_time() const { return brief_time_; }
    uint64_t take_brief_time() { return std::exchange(brief_time_, 0); }
    // Its totals since the last call, up to `time`.
    WallClockPart take_totals(uint64_t time);

    const pid_t pid;
    bool is_due = false; // for a poll
    bool is_zombie = false;
    bool has_gone = false; // procfs no longer has it

private:
    // Adds the time up to `time` to the total of its state.
    void advance(uint64_t time);
    void end_state(uint64_t time, bool has_arrived);

    std::optional<ThreadClock> clock_;
    ThreadReading reading_;
    std::optional<ThreadState> state_;
    ThreadFiles::Totals polled_{}; // as the last poll found them
    uint64_t ran_changed_at_ = 0;
    // Its first wait for a CPU may have begun before its first reading. The scheduler adds all of
    // it.
    enum class FirstWait : uint8_t { may_go_on, has_ended, is_settled } first_wait_{};
    // The time since that reading that may be part of the wait, though no poll could tell.
    uint64_t may_have_waited_ = 0;
    uint64_t waited_before_ = 0;
    uint64_t totals_at_ = 0;
    uint64_t blocked_at_ = 0; // or `totals_at_`, if that is later
    std::optional<Wait> wait_;
    uint64_t brief_time_ = 0;
    // Since the last poll: the time from blocking to getting a CPU, in brief and in other waits.
    uint64_t brief_absences_ = 0;
    uint64_t other_absences_ = 0;
};

} // namespace perfattach
