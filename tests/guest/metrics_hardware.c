/* SPDX-License-Identifier: MIT */
/* Metrics, regions and each thread's rows on hardware counters, with known answers. */
#include "support.h"
#include "support/meters.h"

enum { COUNTERS = 6, LOOP = 20000000, LONG_LOOP = 200000000 };

/* One more event than the PMU has counters for. The mean is the instructions in user mode. */
static const char too_wide[] =
    "mean=(instructions:u + r8:u + r08:u + r008:u + r0008:u + r00008:u + r000008:u) / 7";

static struct perfattach_metrics *metrics;
static struct perfattach_metric_value values[4];

static void close_metrics(void *opened) {
    perfattach_metrics_close(opened);
}

static const char *events_for(const char *list) {
    require(NEEDS_EXACT_PMU);
    assert_ok(perfattach_metrics_open(list, &metrics, &failure));
    defer(close_metrics, metrics);
    struct perfattach_metrics_info info;
    assert_ok(perfattach_metrics_get_info(metrics, &info, sizeof info, &failure));
    return info.events;
}

static void compute(const struct perf_set_count *rows, int count) {
    assert_ok(perfattach_metrics_compute(metrics, rows, (size_t)count, sizeof *rows, 0,
                                         INTO(values), &failure));
}

static struct perf_set *compute_for_loop(const char *list, long instructions) {
    struct perf_set *set = open_started(events_for(list), THREAD(.flags = PERF_SET_BEST_EFFORT));
    run_instructions(instructions);
    stop(set);
    struct perf_set_count rows[8];
    compute(rows, assert_ok(perf_set_group_read(set, PERF_SET_ALL_GROUPS, INTO(rows), &failure)));
    return set;
}

/* An emulated instruction takes one cycle and one nanosecond. */
TEST(ipc_ghz_and_a_formula_have_their_known_values) {
    compute_for_loop("ipc,ghz,thousands=instructions:u / 1000", LOOP);
    for (int i = 0; i < 3; i++) {
        assert_int_equal(values[i].state, PERF_SET_STATE_EXACT);
    }
    assert_near((uint64_t)(values[0].value * 1e6), 1e6, 0.001);
    assert_near((uint64_t)(values[1].value * 1e6), 1e6, 0.01);
    assert_near((uint64_t)values[2].value, LOOP / 1000.0, 0.001);
}

TEST(a_metric_that_does_not_fit_is_split_and_scaled) {
    assert_int_equal(info_of(compute_for_loop(too_wide, LONG_LOOP)).groups, COUNTERS + 1);
    assert_int_equal(values[0].state, PERF_SET_STATE_SCALED);
    assert_near((uint64_t)values[0].value, LONG_LOOP, 0.03);
}

TEST_EACH_METHOD(a_meter_splits_it_too) {
    const char *events = events_for(too_wide);
    const char *root = make_cgroup(NULL);
    struct target *member = spawn_in(root);
    struct perfattach_meter *meter =
        start_meter(events, METER_OPTS(.root = root, .method = method));
    run_on(member, run_instructions, LONG_LOOP);
    compute(counts_of(read_cgroups(meter, 0), root), COUNTERS + 1);
    assert_int_equal(values[0].state, PERF_SET_STATE_SCALED);
    assert_near((uint64_t)values[0].value, LONG_LOOP, 0.03);
}

static void close_measurer(void *measurer) {
    perfattach_measurer_close(measurer);
}

static struct perf_set_count measure_loop(const char *events, uint32_t flags, long instructions) {
    require(NEEDS_EXACT_PMU);
    const struct perfattach_measurer_opts opts = {sizeof opts, flags};
    struct perfattach_measurer *measurer = NULL;
    assert_ok(perfattach_measurer_open(events, &opts, &measurer, &failure));
    defer(close_measurer, measurer);
    struct perf_set_count rows[2 * COUNTERS] = {0};
    run_instructions(LOOP);
    assert_ok(perfattach_measurer_begin(measurer, INTO(rows), &failure));
    run_instructions(instructions);
    assert_ok(perfattach_measurer_end(measurer, INTO(rows), &failure));
    undo_now(measurer);
    return rows[0];
}

TEST(a_region_counts_its_instructions) {
    set_kernel_setting("perf_user_access", 1);
    for (uint32_t flags = 0; flags <= PERF_SET_REGISTER_READS; flags += PERF_SET_REGISTER_READS) {
        const struct perf_set_count count = measure_loop("{instructions:u,cycles:u}", flags, LOOP);
        assert_int_equal(count.state, PERF_SET_STATE_EXACT);
        assert_near(count.value, LOOP, 0.001);
    }
}

TEST(a_multiplexed_region_is_scaled_by_its_own_times) {
    const struct perf_set_count count =
        measure_loop(repeated("instructions:u", 2 * COUNTERS), 0, LONG_LOOP);
    assert_int_equal(count.state, PERF_SET_STATE_SCALED);
    assert_near(count.value, LONG_LOOP, 0.03);
}

TEST(a_region_that_gets_no_counter_is_not_counted) {
    require(NEEDS_EXACT_PMU);
    open_started(repeated("instructions:D", COUNTERS), SYSTEM());
    const char *const events[] = {"instructions", "instructions:D"};
    for (size_t i = 0; i < LENGTH(events); i++) {
        const struct perf_set_count count = measure_loop(events[i], 0, LOOP);
        assert_int_equal(count.state, PERF_SET_STATE_NOT_COUNTED);
        assert_int_equal(count.flags, PERF_SET_COUNT_STARVED);
    }
}

TEST(each_thread_has_its_own_instructions) {
    require(NEEDS_EXACT_PMU);
    struct target *process = spawn_process(NULL);
    struct target *all[3] = {process, spawn_thread(process)};
    struct perf_set *set = open_started(
        "{instructions:u,cycles:u}", PROCESS(.pid = id_of(process), .flags = PERF_SET_PER_THREAD));
    all[2] = spawn_thread(process);
    assert_int_equal(info_of(set).threads, 3);
    for (long i = 0; i < 3; i++) {
        run_on(all[i], run_instructions, LOOP << i);
    }
    end_target(all[2]);
    struct perf_set_thread threads[3];
    struct perf_set_count rows[3 * 2];
    assert_ok(perf_set_read_per_thread(set, INTO(threads), INTO(rows), &failure));
    for (long i = 0; i < 3; i++) {
        assert_int_equal(threads[i].tid, id_of(all[i]));
        assert_int_equal(rows[2 * i].state, PERF_SET_STATE_EXACT);
        assert_int_equal((rows[2 * i].flags & PERF_SET_COUNT_ENDED) != 0, i == 2);
        assert_near(rows[2 * i].value, LOOP << i, 0.001);
    }
    assert_near(exact_total(set, 0), 7 * LOOP, 0.001);
}
