/* SPDX-License-Identifier: MIT */
/* The cgroup scope. */
#include "support/support.h"

TEST(a_cgroup_counts_its_own_tasks_and_those_below) {
    const char *cgroup = make_cgroup(NULL);
    struct target *member = spawn_in(cgroup);
    struct perf_set *set = open_started("{cpu-clock,page-faults}", CGROUP(.cgroup = cgroup));
    struct target *below = spawn_in(make_cgroup(cgroup));
    run_on(member, touch_pages, PAGES);
    run_on(below, touch_pages, PAGES);
    touch_pages(PAGES);
    assert_faults(exact_total(set, 1), 2L * PAGES);
    assert_int_equal(flags_of(set, 1), 0);
}

TEST(a_cgroup_may_be_named_by_its_path_below_the_mount) {
    const char *cgroup = make_cgroup(NULL);
    struct target *member = spawn_in(cgroup);
    const char *name = strrchr(cgroup, '/') + 1;
    const char *spellings[] = {name, text("/%s", name), text("%s/", name)};
    for (size_t i = 0; i < LENGTH(spellings); i++) {
        struct perf_set *set = open_started("page-faults", CGROUP(.cgroup = spellings[i]));
        run_on(member, touch_pages, PAGES);
        assert_faults(exact_total(set, 0), PAGES);
    }
}

TEST(an_empty_cgroup_is_not_counted) {
    struct perf_set *set = open_set("page-faults", CGROUP(.cgroup = make_cgroup(NULL)));
    count_pages(set, PAGES);
    assert_int_equal(total_of(set, 0).state, PERF_SET_STATE_NOT_COUNTED);
    assert_int_equal(explain(set, 0), PERFATTACH_REASON_IDLE);
}

TEST(a_cgroup_takes_a_cpu_list) {
    require(NEEDS_SMP);
    const char *cgroup = make_cgroup(NULL);
    struct target *member = spawn_in(cgroup);
    struct perf_set *set =
        open_started("page-faults", CGROUP(.cgroup = cgroup, .cpus = text("%d", usable_cpu(1))));
    for (int i = 0; i < 2; i++) {
        run_on(member, pin_to_cpu, usable_cpu(i));
        run_on(member, touch_pages, PAGES);
    }
    assert_faults(exact_total(set, 0), PAGES);
}

TEST(an_idle_cgroup_is_not_mistaken_for_a_cpu_that_left) {
    const char *cgroup = make_cgroup(NULL);
    struct perf_set *set = open_started("{cpu-clock,page-faults}", CGROUP(.cgroup = cgroup));
    run_on(spawn_in(cgroup), touch_pages, PAGES);
    for (int i = 0; i < 3; i++) {
        assert_int_equal(assert_ok(perf_set_refresh(set, &failure)), 0);
        assert_int_equal(flags_of(set, 1), 0);
    }
}

TEST(a_removed_cgroup_has_ended_and_keeps_its_counts) {
    const char *cgroup = make_cgroup(NULL);
    struct target *member = spawn_in(cgroup);
    struct perf_set *set = open_started("page-faults", CGROUP(.cgroup = cgroup));
    run_on(member, touch_pages, PAGES);
    end_target(member);
    wait_until(rmdir(cgroup) == 0);
    assert_ok(perf_set_refresh(set, &failure));
    assert_int_equal(flags_of(set, 0), PERF_SET_COUNT_ENDED);
    assert_faults(exact_total(set, 0), PAGES);
}

TEST(a_missing_cgroup_is_refused) {
    require(NEEDS_CGROUPS);
    assert_refused(try_open("page-faults", CGROUP(.cgroup = "no-such.slice")), NO_TARGET);
    assert_says("no-such.slice");
}

TEST(a_folder_that_is_no_cgroup_is_refused) {
    require(NEEDS_CGROUPS);
    assert_refused(try_open("page-faults", CGROUP(.cgroup = "/proc/sys")), NO_TARGET);
    assert_says("/proc/sys");
}

TEST(a_sampling_program_fires_only_for_the_cgroup) {
    struct firings *programs = load_programs(0);
    const char *cgroup = make_cgroup(NULL);
    struct target *member = spawn_in(cgroup);
    struct perf_set *set =
        open_started("page-faults", CGROUP(.cgroup = cgroup, .sample_period = 1));
    attach(set, programs->progs.on_sample);
    run_on(member, touch_pages, PAGES);
    touch_pages(PAGES);
    assert_faults(take_firings(programs), PAGES);
}

TEST(a_probe_in_a_cgroup_reaches_new_threads) {
    require(NEEDS_UPROBES);
    const char *cgroup = make_cgroup(NULL);
    struct target *member = spawn_in(cgroup);
    const char *probe = text("uprobe:%s:probed_function", own_executable());
    struct perf_set *set = open_started(probe, CGROUP(.cgroup = cgroup));
    run_on(spawn_thread(member), call_probed_function, CALLS);
    call_probed_function(CALLS);
    assert_int_equal(exact_total(set, 0), CALLS);
    assert_int_equal(flags_of(set, 0), 0);
}

static int refuse_enabled_cgroup_events(const struct seccomp_data *call, void *context) {
    (void)context;
    const struct perf_event_attr *attr = attr_of(call);
    return attr && (call->args[4] & PERF_FLAG_PID_CGROUP) && !attr->disabled ? EPERM : 0;
}

static int open_a_group(void *cgroup) {
    struct perf_set *set = NULL;
    const int result =
        perf_set_open("{cpu-clock,page-faults}", CGROUP(.cgroup = cgroup), &set, &failure);
    perf_set_close(set);
    return result;
}

/* One that races with hotplug can stop a CPU counting cgroups, for all processes. */
TEST(no_cgroup_event_is_opened_enabled) {
    assert_ok(intercept(open_a_group, refuse_enabled_cgroup_events, (void *)make_cgroup(NULL)));
}
