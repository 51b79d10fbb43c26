// SPDX-License-Identifier: MIT
// Counting stacks within a budget.
#include "profiler/sinks/stack_table.hpp"

#include "kernel/clock.hpp"
#include "unit/scripted_profiler.hpp"

using namespace unit;

namespace {

struct Table {
    explicit Table(size_t memory) : budget(memory, 0) {}

    static std::vector<Frame> frames_at(std::initializer_list<uint64_t> addresses) {
        std::vector<Frame> frames;
        for (const uint64_t address : addresses) {
            frames.push_back({FrameKind::native, nullptr, address, false});
        }
        return frames;
    }

    void add(pid_t pid, std::initializer_list<uint64_t> addresses, uint64_t weight = 1) {
        table.add({.task = {pid, pid}, .values = {1, weight}, .frames = frames_at(addresses)});
    }

    void add_cut(std::initializer_list<uint64_t> callers) {
        pause_briefly();
        table.add({.time = monotonic_now(),
                   .values = {1, 1},
                   .frames = frames_at({1}),
                   .end = PERFATTACH_STACK_CUT_OTHER_STACK,
                   .cut_at = SwitchPoint{1, 2, 3, 4},
                   .callers = frames_at(callers)});
    }

    Profile take() {
        const EmptyMachine machine;
        KernelSymbols symbols(machine);
        Profile profile;
        table.finish();
        table.write_to(profile, {symbols, false});
        return profile;
    }

    Budget budget;
    StackTable table{budget};
};

} // namespace

TEST(equal_periods_are_the_profiles_and_unequal_ones_make_it_weighted) {
    for (const uint64_t second_weight : {10, 30}) {
        Table table(1 << 20);
        table.add(1, {1, 2}, 10);
        table.add(1, {1, 2}, second_weight);
        const Profile profile = table.take();
        assert_true(profile.stacks.at(0).values == (Values{2, 10 + second_weight}));
        assert_int_equal(profile.period, (10 + second_weight) / 2);
        assert_int_equal(profile.flags, second_weight == 10 ? 0 : PERFATTACH_PROFILE_WEIGHTED);
    }
}

TEST(a_full_table_keeps_its_hot_stack_and_counts_what_it_drops) {
    constexpr size_t memory = 256 << 10;
    constexpr uint64_t rounds = 10'000;
    Table table(memory);
    for (uint64_t i = 0; i < rounds; i++) {
        table.add(1, {1000});
        table.add(1, {i % 100, i / 100});
        assert_true(table.budget.in_use() <= memory);
    }
    const uint64_t lost = table.table.lost();
    const Profile profile = table.take();
    assert_int_equal(profile.stacks.at(0).values[sample_count], rounds);
    assert_true(lost > 0);
    assert_int_equal(profile.totals[sample_count] + lost, 2 * rounds);
}

TEST(endless_short_processes_lose_their_ids_and_not_their_samples) {
    Table table(256 << 10);
    for (pid_t pid = 1; pid <= 10'000; pid++) {
        table.add(pid, {1});
    }
    const Profile profile = table.take();
    assert_int_equal(profile.totals[sample_count], 10'000);
    assert_int_equal(profile.tasks.at(profile.stacks.at(0).task).pid, 0);
    assert_int_equal(profile.notes.at(0).reason(), PERFATTACH_REASON_LIMIT);
}

TEST(a_cut_stack_gets_only_the_callers_on_which_enough_reads_agree) {
    const auto after = [](int reads, uint64_t root_of_third) {
        Table table(1 << 20);
        for (int i = 0; i < reads; i++) {
            table.add_cut({5, i == 2 ? root_of_third : 6});
        }
        const Profile::Stack stack = table.take().stacks.at(0);
        return fmt::format("{} frames, {}", stack.locations.size(),
                           stack.is_cut() ? "cut" : "whole");
    };
    assert_text(after(12, 6), "3 frames, whole");
    assert_text(after(12, 7), "2 frames, cut");
    assert_text(after(4, 6), "1 frames, cut");
}
