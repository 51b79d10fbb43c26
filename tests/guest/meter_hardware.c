/* SPDX-License-Identifier: MIT */
/* A meter's hardware counters, with known answers. */
#include "support.h"
#include "support/meters.h"

enum { COUNTERS = 6, LOOP = 20000000, LONG_LOOP = 200000000 };

TEST(instructions_agree_with_the_loop_and_with_ordinary_cgroup_events) {
    require(NEEDS_EXACT_PMU);
    const char *root = make_cgroup(NULL);
    const char *cgroups[] = {make_cgroup(root), make_cgroup(root)};
    struct target *members[] = {spawn_in(cgroups[0]), spawn_in(cgroups[1])};
    struct perfattach_meter *meter =
        start_meter("instructions:u,{cycles,instructions}", METER_OPTS(.root = root));
    struct perf_set *ordinary = open_started("instructions", CGROUP(.cgroup = root));
    for (long i = 0; i < 2; i++) {
        run_on(members[i], run_instructions, LOOP << i);
        run_instructions(LOOP);
    }
    const struct reading *reading = read_cgroups(meter, 0);
    for (long i = 0; i < 2; i++) {
        assert_near(counts_of(reading, cgroups[i])->value, LOOP << i, 0.001);
    }
    assert_near(counts_of(reading, root)[2].value, exact_total(ordinary, 0), 0.02);
    print_message("instructions: %llu by the meter, %llu by ordinary events\n",
                  (unsigned long long)counts_of(reading, root)[2].value,
                  (unsigned long long)exact_total(ordinary, 0));
}

TEST_EACH_METHOD(counters_that_are_not_shared_are_exact) {
    require(NEEDS_EXACT_PMU);
    const char *root = make_cgroup(NULL);
    struct target *member = spawn_in(root);
    struct perfattach_meter *meter =
        start_meter("instructions:u,faults", METER_OPTS(.root = root, .method = method));
    run_on(member, run_instructions, LOOP);
    const struct perf_set_count count = *counts_of(read_cgroups(meter, 0), root);
    assert_int_equal(count.state, PERF_SET_STATE_EXACT);
    assert_int_equal(count.flags, PERF_SET_COUNT_USER_ONLY);
    assert_near(count.value, LOOP, 0.001);
}

TEST_EACH_METHOD(multiplexed_counters_are_scaled_to_each_cgroups_truth) {
    require(NEEDS_EXACT_PMU);
    const char *root = make_cgroup(NULL);
    struct target *member = spawn_in(root);
    struct perfattach_meter *meter = start_meter(repeated("instructions:u", 2 * COUNTERS),
                                                 METER_OPTS(.root = root, .method = method));
    run_on(member, run_instructions, LONG_LOOP);
    run_instructions(LOOP);
    const struct perf_set_count *counts = counts_of(read_cgroups(meter, 0), root);
    for (int event = 0; event < 2 * COUNTERS; event++) {
        assert_int_equal(counts[event].state, PERF_SET_STATE_SCALED);
        assert_near(counts[event].value, LONG_LOOP, 0.03);
        /* Without BPF, the totals take as many counters again. */
        assert_near(counts[event].raw,
                    LONG_LOOP / (method == PERFATTACH_METER_METHOD_BPF ? 2.0 : 4.0), 0.3);
    }
}

TEST(a_starved_group_is_not_counted) {
    require(NEEDS_EXACT_PMU);
    const char *root = make_cgroup(NULL);
    struct target *member = spawn_in(root);
    open_started(repeated("instructions:D", COUNTERS), SYSTEM());
    struct perfattach_meter *meter = start_meter("instructions", METER_OPTS(.root = root));
    run_on(member, run_instructions, LOOP);
    const struct perf_set_count count = *counts_of(read_cgroups(meter, 0), root);
    assert_int_equal(count.state, PERF_SET_STATE_NOT_COUNTED);
    assert_int_equal(count.flags, PERF_SET_COUNT_STARVED);
    struct perfattach_error why;
    assert_int_equal(perfattach_meter_explain(meter, 0, &why, NULL), 1);
    assert_int_equal(why.reason, PERFATTACH_REASON_BUSY);
}

TEST(without_bpf_a_pinned_event_is_refused) {
    require(NEEDS_EXACT_PMU);
    assert_refused(
        try_meter("instructions:uD", METER_OPTS(.method = PERFATTACH_METER_METHOD_EVENTS)),
        NOT_HONOURED);
}
