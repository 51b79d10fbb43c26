/* SPDX-License-Identifier: MIT */
/* Hardware counters with known answers, behind the kernel's Arm driver. */
#include "support.h"

/* The emulated Cortex-A57 has this many counters, besides one that counts only cycles. */
enum { COUNTERS = 6 };
enum { LOOP = 20000000, LONG_LOOP = 200000000 };

static struct perf_set *open_exact(const char *events, const struct perf_set_opts *opts) {
    require(NEEDS_EXACT_PMU);
    return open_set(events, opts);
}

static void count_loop(struct perf_set *set, long instructions) {
    start(set);
    run_instructions(instructions);
    stop(set);
}

TEST(a_thread_counts_the_instructions_of_its_loop) {
    struct perf_set *set = open_exact("instructions:u", THREAD());
    count_loop(set, LOOP);
    assert_near(exact_total(set, 0), LOOP, 0.001);
    run_instructions(LOOP);
    count_loop(set, LOOP);
    assert_near(exact_total(set, 0), 2 * LOOP, 0.001);
}

TEST(user_and_kernel_mode_add_up) {
    struct perf_set *set = open_exact("{instructions,instructions:u,instructions:k}", THREAD());
    count_loop(set, LOOP);
    assert_in_range(exact_total(set, 2), 1, LOOP / 10);
    assert_near(exact_total(set, 0), exact_total(set, 1) + exact_total(set, 2), 0.0001);
}

TEST(a_process_counts_its_old_and_new_threads_and_nobody_else) {
    require(NEEDS_EXACT_PMU);
    struct target *process = spawn_process(NULL);
    struct target *old_thread = spawn_thread(process);
    struct perf_set *set = open_started("instructions:u", PROCESS(.pid = id_of(process)));
    struct target *new_thread = spawn_thread(process);
    run_on(process, run_instructions, LOOP);
    run_on(old_thread, run_instructions, LOOP);
    run_on(new_thread, run_instructions, LOOP);
    run_instructions(LOOP);
    assert_near(exact_total(set, 0), 3 * LOOP, 0.001);
}

TEST(a_thread_that_is_counted_by_cpu_is_exact_too) {
    struct perf_set *set = open_exact("instructions:u", THREAD(.flags = PERF_SET_PER_CPU));
    count_loop(set, LOOP);
    assert_near(exact_total(set, 0), LOOP, 0.001);
}

TEST(a_cgroup_counts_only_its_tasks) {
    require(NEEDS_EXACT_PMU);
    const char *cgroup = make_cgroup(NULL);
    struct target *process = spawn_process(NULL);
    move_to_cgroup(cgroup, id_of(process));
    struct perf_set *set = open_started("instructions:u", CGROUP(.cgroup = cgroup));
    run_on(process, run_instructions, LOOP);
    run_instructions(LOOP);
    assert_near(exact_total(set, 0), LOOP, 0.001);
}

/* Kernel threads may run too. An emulated instruction takes a nanosecond, which is the bound. */
TEST(the_system_counts_at_least_the_loop) {
    struct perf_set *set = open_exact("instructions", SYSTEM());
    const double began = seconds_now();
    count_loop(set, LOOP);
    assert_in_range(exact_total(set, 0), LOOP, (uint64_t)((seconds_now() - began) * 1e9));
}

static void assert_scaled_to_the_loop(const struct perf_set_opts *opts) {
    struct perf_set *set = open_exact(repeated("instructions:u", 2 * COUNTERS), opts);
    count_loop(set, LONG_LOOP);
    for (int event = 0; event < 2 * COUNTERS; event++) {
        const struct perf_set_count count = total_of(set, event);
        assert_int_equal(count.state, PERF_SET_STATE_SCALED);
        assert_int_equal(count.flags, PERF_SET_COUNT_USER_ONLY);
        assert_near(count.value, LONG_LOOP, 0.03);
        assert_near(count.raw, LONG_LOOP / 2.0, 0.3);
    }
}

TEST(twelve_multiplexed_counters_are_each_scaled_to_the_truth) {
    assert_scaled_to_the_loop(THREAD());
}

TEST(multiplexed_counters_of_a_thread_by_cpu_are_scaled_to_the_truth) {
    assert_scaled_to_the_loop(THREAD(.flags = PERF_SET_PER_CPU));
}

TEST(multiplexed_counters_of_the_system_are_scaled_to_the_truth) {
    assert_scaled_to_the_loop(SYSTEM());
}

TEST(the_hardware_preset_counts_cycles_and_instructions_and_marks_the_rest) {
    struct perf_set *set = open_exact(PERF_SET_PRESET_HARDWARE, THREAD());
    count_loop(set, LOOP);
    assert_int_equal(info_of(set).events, 10);
    assert_string_equal(event_of(set, 0).name, "cycles");
    assert_string_equal(event_of(set, 1).name, "instructions");
    /* The emulator takes one cycle for each instruction. */
    assert_near(exact_total(set, 0), LOOP, 0.02);
    assert_near(exact_total(set, 1), LOOP, 0.02);
    for (uint32_t event = 2; event < 10; event++) {
        assert_int_equal(total_of(set, event).state, PERF_SET_STATE_UNSUPPORTED);
        assert_int_equal(explain(set, event), PERFATTACH_REASON_UNSUPPORTED);
    }
}

static const char *group_of(int size) {
    return text("{%s}", repeated("instructions:u", size));
}

/* One too many is the hard case: the driver accepts it, as it overlooks a disabled leader. */
TEST(a_group_too_large_is_refused_with_the_number_that_fit) {
    require(NEEDS_EXACT_PMU);
    const struct perf_set_opts *scopes[] = {THREAD(), PROCESS(), SYSTEM()};
    for (size_t i = 0; i < LENGTH(scopes); i++) {
        for (int size = COUNTERS + 1; size <= COUNTERS + 3; size++) {
            assert_refused(try_open(group_of(size), scopes[i]), GROUP_TOO_LARGE);
            assert_says(text("first %d of its %d events fit", COUNTERS, size));
            assert_int_equal(failure.event, COUNTERS);
        }
    }
}

TEST(a_group_that_fills_the_pmu_counts) {
    const char *events = text("{cycles,page-faults,%s}", repeated("instructions:u", COUNTERS));
    struct perf_set *set = open_exact(events, THREAD());
    count_loop(set, LOOP);
    for (int event = 2; event < 2 + COUNTERS; event++) {
        assert_near(exact_total(set, event), LOOP, 0.001);
    }
}

TEST(best_effort_counts_what_fits_of_a_group) {
    struct perf_set *set =
        open_exact(group_of(COUNTERS + 2), THREAD(.flags = PERF_SET_BEST_EFFORT));
    count_loop(set, LOOP);
    assert_near(exact_total(set, COUNTERS - 1), LOOP, 0.001);
    assert_int_equal(explain(set, COUNTERS), PERFATTACH_REASON_GROUP_TOO_LARGE);
    assert_int_equal(total_of(set, COUNTERS + 1).state, PERF_SET_STATE_UNSUPPORTED);
}

/* Leaves one counter free. */
static struct perf_set *pin_counters(void) {
    struct perf_set *pinned = open_exact(repeated("instructions:D", COUNTERS - 1), SYSTEM());
    start(pinned);
    return pinned;
}

static void assert_starved(struct perf_set *set) {
    for (uint32_t event = 0; event < info_of(set).events; event++) {
        assert_int_equal(total_of(set, event).state, PERF_SET_STATE_NOT_COUNTED);
        assert_true(flags_of(set, event) & PERF_SET_COUNT_STARVED);
        assert_int_equal(explain(set, event), PERFATTACH_REASON_BUSY);
        assert_says("pinned");
    }
}

TEST(a_group_starved_by_pinned_counters_is_not_counted_until_they_go) {
    struct perf_set *pinned = pin_counters();
    struct perf_set *set = open_set(group_of(2), THREAD());
    count_loop(set, LOOP);
    assert_starved(set);
    close_set(pinned);
    count_loop(set, LOOP);
    assert_int_equal(total_of(set, 1).state, PERF_SET_STATE_SCALED);
    assert_near(total_of(set, 1).raw, LOOP, 0.001);
}

TEST(a_pinned_group_that_gets_no_counters_is_not_counted) {
    pin_counters();
    struct perf_set *set = open_set("{instructions,instructions}:D", THREAD());
    count_loop(set, LOOP);
    assert_starved(set);
}

TEST(a_starved_cpu_is_not_taken_for_one_that_was_offline) {
    pin_counters();
    struct perf_set *set = open_started(group_of(2), SYSTEM());
    run_instructions(LOOP);
    assert_int_equal(refresh(set), 0);
    assert_starved(set);
}

TEST(a_program_fires_on_cycles_and_reads_instructions_through_a_map) {
    enum { PERIOD = LOOP / 100 };
    struct perf_set *set = open_exact("{cycles:u,instructions:u}", SYSTEM(.sample_period = PERIOD));
    struct firings *programs = load_programs(0);
    assert_ok(perf_set_fill_map(set, 1, bpf_map__fd(programs->maps.counters), &failure));
    attach(set, programs->progs.read_on_sample);
    count_loop(set, LOOP + (PERIOD / 2));
    assert_int_equal(take_firings(programs), 100);
    assert_near(programs->bss->counter_value, LOOP, 0.005);
}
