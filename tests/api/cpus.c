/* SPDX-License-Identifier: MIT */
/* The system scope, and CPU lists in every scope. */
#include "support/support.h"
#include <sys/prctl.h>

static struct perf_set_cpu cpus[CPU_SETSIZE];

static int cpus_of(struct perf_set *set) {
    const int count = assert_ok(perf_set_get_cpus(set, INTO(cpus), &failure));
    assert_int_equal(count, info_of(set).cpus);
    return count;
}

/* Touches PAGES pages on the first CPU, and three times as many on the second. */
static void work_on_two_cpus(struct perf_set *set) {
    pin_to_cpu(usable_cpu(0));
    start(set);
    touch_pages(PAGES);
    pin_to_cpu(usable_cpu(1));
    touch_pages(3L * PAGES);
    stop(set);
}

TEST(no_options_mean_the_whole_system) {
    struct target *other = spawn_process(NULL);
    struct perf_set *set = open_started("page-faults", NULL);
    run_on(other, touch_pages, PAGES);
    assert_true(exact_total(set, 0) >= PAGES);
    assert_int_equal(cpus_of(set), online_cpu_count());
}

TEST(a_pinned_caller_still_covers_every_online_cpu) {
    pin_to_cpu(usable_cpu(usable_cpu_count() - 1));
    struct perf_set *set = open_started("cpu-clock", SYSTEM());
    assert_int_equal(cpus_of(set), online_cpu_count());
    for (int i = 0; i < online_cpu_count(); i++) {
        assert_true(i == 0 || cpus[i].cpu > cpus[i - 1].cpu);
        assert_true(cpus[i].online);
        assert_int_equal(cpus[i].gaps, 0);
        assert_int_equal(total_on_cpu(set, 0, cpus[i].cpu).state, PERF_SET_STATE_EXACT);
    }
}

TEST(each_cpu_has_its_own_count) {
    require(NEEDS_SMP);
    struct perf_set *set = open_set("page-faults", SYSTEM());
    work_on_two_cpus(set);
    assert_true(total_on_cpu(set, 0, usable_cpu(0)).value >= PAGES);
    assert_true(total_on_cpu(set, 0, usable_cpu(1)).value >= 3L * PAGES);
}

TEST(a_cpu_list_opens_only_those_cpus) {
    const int last = usable_cpu(usable_cpu_count() - 1);
    struct perf_set *set = open_started("cpu-clock", SYSTEM(.cpus = text("%d", last)));
    assert_int_equal(cpus_of(set), 1);
    assert_int_equal(cpus[0].cpu, last);
    assert_true(exact_total(set, 0) > 0);
    assert_int_equal(flags_of(set, 0), 0);
}

TEST(a_cpu_list_may_be_untidy) {
    require(NEEDS_SMP);
    const int a = usable_cpu(0);
    const int b = usable_cpu(1);
    const char *lists[] = {text("%d,%d", b, a), text("%d,%d-%d,%d", a, a, a, b),
                           text(" %d , %d\n", a, b)};
    for (size_t i = 0; i < LENGTH(lists); i++) {
        assert_int_equal(cpus_of(open_set("page-faults", THREAD(.cpus = lists[i]))), 2);
        assert_int_equal(cpus[0].cpu, a);
        assert_int_equal(cpus[1].cpu, b);
    }
}

TEST(a_malformed_cpu_list_is_refused) {
    const char *lists[] = {"", "x", "-1", "0-", "1-0", "0;1", "0.5", "0-99999999999999999999"};
    for (size_t i = 0; i < LENGTH(lists); i++) {
        assert_refused(try_open("page-faults", THREAD(.cpus = lists[i])), BAD_CPU);
    }
}

TEST(a_cpu_that_is_not_online_is_refused) {
    const int absent = (int)sysconf(_SC_NPROCESSORS_CONF);
    const char *list = text("%d,%d", usable_cpu(0), absent);
    assert_refused(try_open("page-faults", THREAD(.cpus = list)), BAD_CPU);
    assert_int_equal(failure.cpu, absent);
    assert_says("online");
}

TEST(only_the_cpus_that_sysfs_calls_online_are_opened) {
    require(NEEDS_SMP);
    const int last = usable_cpu(usable_cpu_count() - 1);
    const bool has_middle = usable_cpu_count() > 2;
    cover_file(ONLINE_PATH, has_middle ? text("%d,%d\n", usable_cpu(0), last) : text("%d\n", last));
    struct perf_set *set = open_set("cpu-clock", SYSTEM());
    assert_int_equal(cpus_of(set), 1 + has_middle);
    assert_int_equal(cpus[has_middle].cpu, last);
    assert_int_equal(info_of(set).fds, 1 + has_middle);
}

TEST(refresh_finds_nothing_to_do_while_no_cpu_changes) {
    struct perf_set *set = open_started("{cpu-clock,page-faults}", SYSTEM());
    assert_int_equal(assert_ok(perf_set_refresh(set, &failure)), 0);
    stop(set);
    for (int i = 0; i < 2; i++) {
        assert_int_equal(assert_ok(perf_set_refresh(set, &failure)), 0);
    }
    assert_int_equal(flags_of(set, 1), 0);
}

TEST(a_task_on_a_cpu_list_is_exact_though_it_also_runs_elsewhere) {
    require(NEEDS_SMP);
    const char *first = text("%d", usable_cpu(0));
    const struct perf_set_opts *scopes[] = {THREAD(.cpus = first), PROCESS(.cpus = first)};
    for (size_t i = 0; i < LENGTH(scopes); i++) {
        struct perf_set *set = open_set("{task-clock,page-faults}", scopes[i]);
        work_on_two_cpus(set);
        assert_faults(exact_total(set, 1), PAGES);
        assert_int_equal(flags_of(set, 1), 0);
    }
}

TEST(a_task_that_never_ran_on_the_listed_cpu_is_not_counted) {
    require(NEEDS_SMP);
    pin_to_cpu(usable_cpu(0));
    struct perf_set *set = open_set("page-faults", THREAD(.cpus = text("%d", usable_cpu(1))));
    count_pages(set, PAGES);
    assert_int_equal(total_of(set, 0).state, PERF_SET_STATE_NOT_COUNTED);
    assert_int_equal(flags_of(set, 0), 0);
}

TEST(a_tasks_counts_can_be_kept_apart_by_cpu) {
    require(NEEDS_SMP);
    struct perf_set *set = open_set("page-faults", THREAD(.flags = PERF_SET_PER_CPU));
    work_on_two_cpus(set);
    assert_int_equal(total_on_cpu(set, 0, usable_cpu(0)).state, PERF_SET_STATE_EXACT);
    assert_faults(total_on_cpu(set, 0, usable_cpu(0)).value, PAGES);
    assert_faults(total_on_cpu(set, 0, usable_cpu(1)).value, 3L * PAGES);
    assert_faults(exact_total(set, 0), 4L * PAGES);
}

static void assert_stopped_cpus_are_flagged(const struct perf_set_opts *opts,
                                            struct target *worker) {
    struct perf_set *set = open_started("page-faults", opts);
    run_on(worker, touch_pages, PAGES);
    assert_int_equal(flags_of(set, 0), 0);
    /* It stops all the events that this thread has opened, and tells nobody. */
    assert_return_code(prctl(PR_TASK_PERF_EVENTS_DISABLE, 0, 0, 0, 0), errno);
    assert_int_equal(assert_ok(perf_set_refresh(set, &failure)), online_cpu_count());
    assert_int_equal(flags_of(set, 0), PERF_SET_COUNT_PARTIAL);
    const uint64_t before = total_of(set, 0).raw;
    run_on(worker, touch_pages, PAGES);
    assert_true(total_of(set, 0).raw >= before + PAGES);
}

TEST(a_cpu_that_stops_counting_is_flagged_and_reopened) {
    const char *cgroup = make_cgroup(NULL);
    assert_stopped_cpus_are_flagged(SYSTEM(), spawn_process(NULL));
    assert_stopped_cpus_are_flagged(CGROUP(.cgroup = cgroup), spawn_in(cgroup));
}
