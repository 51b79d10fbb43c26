/* SPDX-License-Identifier: MIT */
/* A meter on a machine whose CPUs leave and arrive. */
#include "support.h"
#include "support/meters.h"

static uint64_t clock_on(struct perfattach_meter *meter, int cpu) {
    struct perf_set_count rows[2 * 8];
    const int count = assert_ok(
        perfattach_meter_read_totals(meter, PERFATTACH_READ_PER_CPU, INTO(rows), NULL, &failure));
    for (int i = 0; i < count; i++) {
        if (rows[i].cpu == cpu) {
            return rows[i].enabled_ns;
        }
    }
    return 0;
}

static bool is_counted(struct perfattach_meter *meter, int cpu) {
    const uint64_t before = clock_on(meter, cpu);
    let_time_pass();
    return (meter_total(meter, 0, 0).flags & PERF_SET_COUNT_PARTIAL) &&
           clock_on(meter, cpu) > before;
}

TEST_EACH_METHOD(a_cpu_that_leaves_keeps_its_charges_and_one_that_returns_is_charged) {
    const int cpu = spare_cpu();
    const char *root = make_cgroup(NULL);
    struct target *member = spawn_in(root);
    struct perfattach_meter *meter =
        start_meter("{page-faults,cpu-clock}", METER_OPTS(.root = root, .method = method));
    touch_pages_on(member, cpu);
    take_offline(cpu);
    assert_faults(counts_of(read_cgroups(meter, 0), root)->value, PAGES);
    bring_online(cpu);
    wait_until(is_counted(meter, cpu));
    assert_int_equal(counts_of(read_cgroups(meter, PERFATTACH_READ_DELTA), root)->flags,
                     PERF_SET_COUNT_PARTIAL);

    touch_pages_on(member, cpu);
    const struct perf_set_count interval =
        *counts_of(read_cgroups(meter, PERFATTACH_READ_DELTA), root);
    assert_faults(interval.value, PAGES);
    assert_int_equal(interval.flags, 0);
    assert_faults(counts_of(read_cgroups(meter, 0), root)->value, 2L * PAGES);
    struct perfattach_error why;
    assert_int_equal(perfattach_meter_explain(meter, 0, &why, NULL), 1);
    assert_int_equal(why.reason, PERFATTACH_REASON_GAP);
}

TEST(the_read_that_meets_a_gap_has_its_flag) {
    const int cpu = spare_cpu();
    struct perfattach_meter *meter = start_meter(
        "{page-faults,cpu-clock}", METER_OPTS(.method = PERFATTACH_METER_METHOD_EVENTS));
    const uint64_t before = clock_on(meter, cpu);
    take_offline(cpu);
    bring_online(cpu);
    const uint64_t after = clock_on(meter, cpu);
    assert_true(after > before);
    wait_until(clock_on(meter, cpu) > after);
    assert_int_equal(meter_total(meter, PERFATTACH_READ_DELTA, 0).flags, PERF_SET_COUNT_PARTIAL);
    /* Longer than the time between two polls. */
    usleep(300000);
    assert_int_equal(meter_total(meter, PERFATTACH_READ_DELTA, 0).flags, 0);
}

TEST_EACH_METHOD(a_cpu_that_was_offline_at_the_open_is_charged_once_it_arrives) {
    const int cpu = spare_cpu();
    const char *root = make_cgroup(NULL);
    struct target *member = spawn_in(root);
    take_offline(cpu);
    struct perfattach_meter *meter =
        start_meter("page-faults", METER_OPTS(.root = root, .method = method));
    const uint32_t cpus = meter_info(meter).cpus;
    bring_online(cpu);
    /* It is listed as online a little before it takes events. */
    wait_until(is_counted(meter, cpu));
    assert_int_equal(meter_info(meter).cpus, cpus + 1);
    touch_pages_on(member, cpu);
    assert_faults(counts_of(read_cgroups(meter, 0), root)->value, PAGES);
}

TEST(every_interval_is_partial_while_a_named_cpu_is_offline) {
    const int cpu = spare_cpu();
    struct perfattach_meter *meter = start_meter("faults", METER_OPTS(.cpus = text("0,%d", cpu)));
    take_offline(cpu);
    wait_until(meter_total(meter, PERFATTACH_READ_DELTA, 0).flags == PERF_SET_COUNT_PARTIAL);
    assert_int_equal(meter_total(meter, PERFATTACH_READ_DELTA, 0).flags, PERF_SET_COUNT_PARTIAL);
    bring_online(cpu);
    wait_until(meter_total(meter, PERFATTACH_READ_DELTA, 0).flags == 0);
}
