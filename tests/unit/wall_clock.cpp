// SPDX-License-Identifier: MIT
// From readings and samples to times that add up.
#include "profiler/sinks/thread_totals.hpp"
#include "profiler/sources/periods.hpp"
#include "profiler/sources/polled_thread.hpp"
#include "unit/harness.hpp"

using namespace perfattach;

namespace {

constexpr uint64_t ms = 1'000'000;
constexpr ThreadTotals::Thread one_thread{1, 1, false};

std::string in_ms(const StateTimes &times) {
    return fmt::format("{} {} {}", times[0] / ms, times[1] / ms, times[2] / ms);
}

// The blocked stacks' milliseconds once they are settled, and then what is left over.
std::string settled(uint64_t blocked, std::vector<Values> stacks) {
    ThreadTotals totals;
    totals.add(one_thread, 0, {.times = {0, 0, blocked}, .periods = {ms, ms, ms}});
    for (const Values &values : stacks) {
        totals.count(one_thread, state_blocked, values);
    }
    std::string text;
    for (Values &values : stacks) {
        totals.scale(one_thread, state_blocked, values);
        text += fmt::format("{} ", values[wall_time] / ms);
    }
    const auto left = totals.left_over();
    return text + fmt::format("+{}", left.empty() ? 0 : left.front().time / ms);
}

} // namespace

TEST(a_clock_hands_out_all_time_once) {
    ThreadClock clock({100 * ms, 7 * ms, 3 * ms, 5});
    assert_text(in_ms(clock.advance({200 * ms, 37 * ms, 13 * ms, 6}).times), "30 10 60");
    // It did not block, so the 2 ms were stolen.
    assert_text(in_ms(clock.advance({300 * ms, 125 * ms, 23 * ms, 6}).times), "90 10 0");
    // Totals that were read late have too much, which the next interval gets.
    assert_text(in_ms(clock.advance({310 * ms, 140 * ms, 23 * ms, 6}).times), "10 0 0");
    assert_text(in_ms(clock.advance({400 * ms, 140 * ms, 23 * ms, 7, true}).times), "5 0 85");
    assert_true(clock.advance({500 * ms, 140 * ms, 23 * ms, 7, true}).is_idle);
}

TEST(chance_is_scaled_away_but_a_loss_is_not_spread) {
    const Values short_waits{30, 0, 30 * ms};
    const Values long_wait{1, 0, 900 * ms, 900 * ms};
    assert_text(settled(66 * ms, {short_waits, short_waits}), "33 33 +0");
    assert_text(settled(40 * ms, {short_waits, short_waits}), "20 20 +0");
    assert_text(settled(940 * ms, {short_waits, long_wait}), "40 900 +0");
    assert_text(settled(2000 * ms, {short_waits, long_wait}), "30 900 +1070");
    assert_text(settled(5 * ms, {}), "+5");
}

TEST(running_time_that_no_sample_saw_goes_to_the_wakeups) {
    ThreadTotals totals;
    totals.add(one_thread, 0, {.times = {120 * ms, 0, 100 * ms}, .periods = {ms, ms, ms}});
    Values computing{100, 100 * ms, 100 * ms};
    Values napping{100, 0, 100 * ms, 0, 4000};
    totals.count(one_thread, state_running, computing);
    totals.count(one_thread, state_blocked, napping);
    assert_int_equal(totals.scale(one_thread, state_running, computing), 0);
    assert_int_equal(computing[wall_time], 100 * ms);
    assert_int_equal(totals.scale(one_thread, state_blocked, napping), 20 * ms);
    assert_true(totals.left_over().empty());
}

TEST(the_rate_of_wait_samples_settles_however_many_threads_wait) {
    ProfilerOptions options;
    options.set.sample_hz = 49;
    WaitPeriod control(options, 2);
    uint64_t time = 0;
    for (const uint64_t threads : {300, 3, 50}) {
        uint64_t samples = 0;
        for (int step = 0; step < 40; step++) {
            samples = threads * 250 * ms / control.period();
            for (uint64_t i = 0; i < samples; i++) {
                control.count_sample();
            }
            control.update(time += 250 * ms);
        }
        assert_in_range(samples, 90, 106);
    }
}

TEST(switch_records_account_for_a_thread_that_no_poll_saw) {
    using Kind = SwitchFeed::Record::Kind;
    PolledThread thread(1);
    for (const auto &[time, kind] : {std::pair{10, Kind::born},
                                     {11, Kind::arrived},
                                     {14, Kind::preempted},
                                     {16, Kind::arrived},
                                     {17, Kind::blocked},
                                     {27, Kind::arrived},
                                     {28, Kind::exited}}) {
        thread.apply({time * ms, 1, 1, kind});
    }
    assert_text(in_ms(thread.take_totals(28 * ms).times), "5 3 10");
}

TEST(a_polled_wait_ends_at_its_wakeup) {
    using Kind = SwitchFeed::Record::Kind;
    PolledThread thread(1);
    thread.apply({0, 0, 1}, 10 * ms, false);
    thread.apply({12 * ms, 1, 1, Kind::blocked});
    thread.apply({2 * ms, 0, 1}, 15 * ms, true);
    thread.begin_wait(7, 5 * ms, 15 * ms);
    thread.apply({100 * ms, 1, 1, Kind::arrived});
    thread.apply({3 * ms, 8 * ms, 2}, 101 * ms, false);
    const auto weight = thread.end_wait(101 * ms, 5 * ms).value_or(PolledThread::Weight{});
    assert_true(weight.id == 7 && weight.is_exact);
    assert_int_equal(weight.time, 80 * ms);
}

TEST(a_first_wait_for_a_cpu_counts_from_the_start_and_not_from_the_first_poll) {
    using Kind = SwitchFeed::Record::Kind;
    // It was woken at 11 ms, or long before the start at 10 ms.
    for (const auto &[waited, times] : {std::pair{9, "2 9 4"}, {50, "2 10 3"}}) {
        PolledThread thread(1);
        thread.apply({0, 0, 1}, 10 * ms, std::nullopt);
        thread.apply({0, 0, 1}, 14 * ms, false);
        thread.apply({0, 0, 1}, 17 * ms, false);
        thread.apply({20 * ms, 1, 1, Kind::arrived});
        thread.apply({22 * ms, 1, 1, Kind::blocked});
        thread.apply({2 * ms, waited * ms, 2}, 25 * ms, true);
        assert_text(in_ms(thread.take_totals(25 * ms).times), times);
    }
}
