// SPDX-License-Identifier: MIT
// Counting stacks within a budget.
#include "profiler/sinks/stack_table.hpp"

#include "kernel/clock.hpp"
#include "unit/scripted_profiler.hpp"

using namespace unit;

namespace {

struct Table {
    explicit Table(size_t memory, bool keeps_times = false)
        : budget(memory, 0), table(budget, keeps_times) {}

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
    StackTable table;
};

} // namespace

TEST(frames_with_known_names_get_a_mapping_for_each_kind_and_runtime) {
    const auto named = [](FrameKind kind, std::string_view runtime) {
        return Frame::named(
            std::make_shared<KnownName>(kind, runtime, std::vector<SourceLine>{{"f"}}));
    };
    Table table(1 << 20);
    table.table.add({.values = {1, 1},
                     .frames = std::vector{
                         named(FrameKind::jit, "jvm"), named(FrameKind::interpreted, "jvm"),
                         named(FrameKind::interpreted, "cpython"), Table::frames_at({1}).front()}});
    const Profile profile = table.take();
    std::string runtimes;
    for (const uint32_t index : profile.stacks.at(0).locations) {
        const Profile::Location &location = profile.locations[index];
        assert_true(profile.mappings[location.mapping].kind == location.kind);
        runtimes += profile.mappings[location.mapping].runtime + ",";
    }
    assert_text(runtimes, "jvm,jvm,cpython,,");
}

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

TEST(labels_beyond_the_budget_are_dropped_and_counted_and_their_samples_stay) {
    constexpr size_t memory = 256 << 10;
    constexpr uint64_t rounds = 20'000;
    // The sets run out first, or the stacks that they multiply.
    for (const uint64_t distinct : {rounds, uint64_t{199}}) {
        Table table(memory);
        const auto add = [&](const std::string &value, uint64_t address) {
            table.table.add({.values = {1, 1},
                             .frames = Table::frames_at({address}),
                             .annotations = {LabelSet({LabelSet::Label("key", value)})}});
        };
        for (uint64_t i = 0; i < rounds; i++) {
            add("hot", 1000);
            add(std::to_string(i % distinct), i % 100);
            assert_true(table.budget.in_use() <= memory);
        }
        assert_int_equal(table.table.lost(), 0);
        const Profile profile = table.take();
        uint64_t unlabelled = 0;
        for (const Profile::Stack &stack : profile.stacks) {
            unlabelled += stack.labels == 0 ? stack.values[sample_count] : 0;
        }
        assert_int_equal(profile.totals[sample_count], 2 * rounds);
        assert_in_range(profile.lost_labels, rounds / 2, rounds);
        assert_int_equal(profile.lost_labels, unlabelled);
        assert_text(profile.labels_of(profile.stacks.at(0)).at(0).second, "hot");
    }
}

TEST(times_beyond_the_budget_are_dropped_and_their_samples_stay) {
    Table table(256 << 10, true);
    for (int i = 0; i < 10'000; i++) {
        table.add(1, {1}, 3);
    }
    const Profile profile = table.take();
    const Profile::Stack &stack = profile.stacks.at(0);
    assert_int_equal(stack.values[sample_count], 10'000);
    assert_in_range(stack.times.size(), 1000, 5000);
    assert_int_equal(profile.untimed_weight(stack), 3 * (10'000 - stack.times.size()));
    assert_refused(throw Error(profile.notes.at(0)), LIMIT,
                   fmt::format("lacks {}", 10'000 - stack.times.size()));
}

TEST(a_flood_of_stacks_or_labels_costs_others_neither_hot_labels_nor_resources) {
    Table table(256 << 10);
    const auto resource = std::make_shared<LabelSet>(LabelSet::parse("service.name=shop"));
    for (uint64_t i = 0; i < 10'000; i++) {
        table.table.add(
            {.task = {1, 1}, .values = {1, 1}, .annotations = {LabelSet::parse("a=hot")}});
        table.add(2, {i % 100, i / 100});
        table.table.add({.task = {2, 2},
                         .values = {1, 1},
                         .annotations = {LabelSet::parse(fmt::format("id={}", i))}});
    }
    table.table.add({.task = {1, 1},
                     .values = {1, 1},
                     .annotations = {.labels = LabelSet::parse("a=hot"), .resource = resource}});
    const Profile profile = table.take();
    const Profile::Stack &hottest = profile.stacks.at(0);
    assert_int_equal(hottest.values[sample_count], 10'001);
    assert_text(profile.labels_of(hottest).at(0).second, "hot");
    assert_false(profile.label_sets.at(profile.tasks.at(hottest.task).resource).empty());
}
