// SPDX-License-Identifier: MIT
// The meter's bookkeeping, on a counter table that the test writes as BPF would.
#include "events/parser.hpp"
#include "meter/cgroup_slots.hpp"
#include "unit/scripted_machine.hpp"

using namespace unit;

namespace {

constexpr Slot top_slot = METER_FIRST_CGROUP;
constexpr Slot child_slot = top_slot + 1;

// It watches the tree below "/top", with one event on two CPUs.
struct Books {
    explicit Books(const char *event = "page-faults")
        : columns(machine, parse_events(machine, event), {}) {
        note_gaps(0);
        table.assign_slot(top_slot, {top, METER_TOTALS, 0, false});
    }

    meter_settings shape() const {
        meter_settings settings = columns.settings();
        settings.cpus = cpus.size();
        settings.slots = entries.size();
        return settings;
    }

    void note_gaps(uint32_t on_cpu_1) {
        intervals.note_cpus(
            std::to_array<perf_set_cpu>(
                {{.cpu = 0, .online = 1}, {.cpu = 1, .online = 1, .gaps = on_cpu_1}}),
            false, true);
    }

    void add_child(const char *name, uint64_t id, bool is_late = false) {
        const Cgroup child{"", fmt::format("/top/{}", name), id};
        table.assign_slot(child_slot, {child, top_slot, 1, is_late});
    }

    // The event was on a counter for `running` of 100 ns.
    void set(Slot slot, int cpu, uint64_t value, uint64_t running = 100) const {
        const Column &column = columns.all().front();
        Words words{};
        words[column.value] = value;
        words[column.enabled] = 100;
        words[column.running] = running;
        table.store_row(cpu, slot, words);
    }

    // Such as "/top 5 exact, /top/a not counted".
    std::string read(Since since = since_reset) {
        slots.read_slot_changes();
        slots.confirm_removals();
        Snapshot snapshot;
        slots.read({since, false}, 0, snapshot);
        Counts counts(snapshot.sums.counts());
        OutArray out(counts.data(), counts.size(), sizeof(perf_set_count));
        snapshot.sums.write(out);
        std::string text;
        for (size_t i = 0; i < snapshot.cgroups.size(); i++) {
            text += fmt::format("{}{} {}", i > 0 ? ", " : "", snapshot.cgroups[i].name->path,
                                describe(Counts{counts[i]}));
        }
        return text;
    }

    Machine machine{"0-1"};
    Columns columns;
    Cgroup top{"", "/top", 100};
    meter_state state{};
    std::array<meter_cpu, 2> cpus{};
    std::array<meter_slot, child_slot + 1> entries{};
    std::vector<__u64> rows = std::vector<__u64>(CounterTable::words_in_rows(shape()));
    CounterTable table{shape(), &state, cpus.data(), entries.data(), rows.data()};
    Intervals intervals{columns, table};
    CgroupSlots slots{table, intervals, {&top, 1}};
};

} // namespace

TEST(a_cgroups_cpus_are_summed_and_one_that_has_not_run_is_not_counted) {
    Books books;
    books.add_child("a", 101);
    books.set(top_slot, 0, 5);
    books.set(top_slot, 1, 7);
    assert_text(books.read(), "/top 12 exact, /top/a not counted");
}

TEST(each_cpu_of_a_cgroup_is_scaled_by_its_own_times) {
    Books books("cycles");
    books.set(top_slot, 0, 10, 25);
    books.set(top_slot, 1, 7);
    assert_text(books.read(), "/top 47 scaled");
}

TEST(a_gap_makes_the_total_partial_for_good_and_a_delta_only_once) {
    Books books;
    books.set(top_slot, 0, 5);
    assert_text(books.read(since_delta), "/top 5 exact");
    books.note_gaps(1);
    books.set(top_slot, 1, 7);
    assert_text(books.read(since_delta), "/top 7 exact partial");
    assert_text(books.read(since_delta), "/top not counted");
    assert_text(books.read(), "/top 12 exact partial");
}

TEST(a_removed_cgroup_is_read_once_more_and_its_slot_then_starts_afresh) {
    Books books;
    books.add_child("a", 101);
    books.set(child_slot, 0, 9);
    books.table.mark_removed(child_slot);
    assert_false(books.slots.take_delivered().has_value());
    assert_text(books.read(since_delta), "/top not counted, /top/a 9 exact ended");
    assert_text(books.read(), "/top not counted");
    assert_int_equal(books.slots.take_delivered().value(), child_slot);

    books.table.free_slot(child_slot);
    books.add_child("b", 102, true);
    books.set(child_slot, 0, 4);
    assert_text(books.read(since_delta), "/top not counted, /top/b 4 exact partial");
}

TEST(repeated_totals_show_new_counts_and_new_gaps) {
    Books books;
    const auto totals = [&](Query query) {
        Counts counts(books.intervals.rows_per_slot(query));
        OutArray out(counts.data(), counts.size(), sizeof(perf_set_count));
        books.intervals.write_totals(query, out);
        return describe(counts);
    };
    books.set(METER_TOTALS, 0, 5);
    assert_text(totals({since_reset, false}), "5 exact");
    assert_text(totals({since_reset, true}), "0: 5 exact, 1: not counted");
    assert_text(totals({since_delta, false}), "5 exact");
    assert_text(totals({since_delta, false}), "not counted");
    assert_text(totals({since_reset, false}), "5 exact");
    books.set(METER_TOTALS, 1, 7);
    assert_text(totals({since_reset, false}), "12 exact");
    books.note_gaps(1);
    assert_text(totals({since_reset, false}), "12 exact partial");
}
