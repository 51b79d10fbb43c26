/* SPDX-License-Identifier: MIT */
/* Events that this machine cannot count: errors, best effort and the clock fallback. */
#include "support/support.h"

#include <sys/resource.h>

static void assert_unsupported(struct perf_set *set, uint32_t event, uint32_t reason) {
    assert_int_equal(total_of(set, event).state, PERF_SET_STATE_UNSUPPORTED);
    assert_int_equal(event_of(set, event).reason, reason);
    assert_int_equal(explain(set, event), reason);
    assert_int_equal(failure.event, event);
}

TEST(an_unsupported_event_fails_the_open) {
    assert_refused(try_open("faults," UNSUPPORTED_EVENT, THREAD()), UNSUPPORTED);
    assert_int_equal(failure.event, 1);
    assert_says(UNSUPPORTED_EVENT);
}

TEST(an_error_names_the_cpu) {
    const int cpu = usable_cpu(usable_cpu_count() - 1);
    assert_refused(try_open(UNSUPPORTED_EVENT, SYSTEM(.cpus = text("%d", cpu))), UNSUPPORTED);
    assert_int_equal(failure.cpu, cpu);
}

TEST(best_effort_counts_the_rest_of_a_group) {
    struct perf_set *set =
        open_set("{" UNSUPPORTED_EVENT ",task-clock," UNSUPPORTED_EVENT ",faults}",
                 THREAD(.flags = PERF_SET_BEST_EFFORT));
    count_pages(set, PAGES);
    assert_unsupported(set, 0, PERFATTACH_REASON_UNSUPPORTED);
    assert_unsupported(set, 2, PERFATTACH_REASON_UNSUPPORTED);
    assert_faults(exact_total(set, 3), PAGES);
    assert_int_equal(event_of(set, 3).reason, PERFATTACH_REASON_NONE);
}

TEST(best_effort_fails_if_nothing_opens) {
    assert_refused(try_open(UNSUPPORTED_EVENT, THREAD(.flags = PERF_SET_BEST_EFFORT)), UNSUPPORTED);
}

static void assert_missing(const char *event) {
    assert_refused(try_open(text("faults,%s", event), THREAD()), UNKNOWN_EVENT);
    assert_int_equal(failure.event, 1);
    struct perf_set *set =
        open_started(text("faults,%s", event), THREAD(.flags = PERF_SET_BEST_EFFORT));
    assert_unsupported(set, 1, PERFATTACH_REASON_UNKNOWN_EVENT);
    assert_says("no_such");
}

TEST(best_effort_does_without_a_missing_pmu) {
    assert_missing("no_such_pmu/event=1/");
}

TEST(best_effort_does_without_a_missing_tracepoint) {
    require(NEEDS_TRACEPOINTS);
    assert_missing("syscalls:no_such_call");
    assert_missing("no_such_system:*");
}

TEST(best_effort_does_without_a_missing_user_function) {
    require(NEEDS_UPROBES);
    assert_missing(text("uprobe:%s:no_such_function", own_executable()));
    assert_missing("uprobe:/no_such_file:main");
}

TEST(best_effort_does_without_a_missing_kernel_function) {
    require(NEEDS_KPROBES);
    assert_missing("kprobe:no_such_function");
}

TEST(a_kernel_event_in_user_mode_is_unsupported_and_never_zero) {
    struct perf_set *set = open_set("{cs,migrations,faults}:u", THREAD());
    count_pages(set, PAGES);
    assert_unsupported(set, 0, PERFATTACH_REASON_KERNEL_ONLY);
    assert_unsupported(set, 1, PERFATTACH_REASON_KERNEL_ONLY);
    assert_faults(exact_total(set, 2), PAGES);
    assert_refused(try_open("cs:u", THREAD()), KERNEL_ONLY);
}

TEST(without_a_pmu_the_error_says_so_and_names_cpu_clock) {
    require(NEEDS_NO_PMU);
    const char *events[] = {"cycles", "L1-dcache-loads", "r01c2", PERF_SET_PRESET_HARDWARE};
    for (size_t i = 0; i < LENGTH(events); i++) {
        assert_refused(try_open(events[i], THREAD()), NO_PMU);
        assert_says("cpu-clock");
    }
}

TEST(without_a_pmu_a_preset_is_best_effort_but_its_neighbours_are_not) {
    require(NEEDS_NO_PMU);
    struct perf_set *set = open_started(PERF_SET_PRESET_HARDWARE ",faults", THREAD());
    for (uint32_t event = 0; event < 10; event++) {
        assert_unsupported(set, event, PERFATTACH_REASON_NO_PMU);
    }
    assert_refused(try_open(PERF_SET_PRESET_SOFTWARE ",cycles", THREAD()), NO_PMU);
}

TEST(without_a_pmu_cycles_can_fall_back_to_the_clock) {
    require(NEEDS_NO_PMU);
    struct perf_set *set = open_started("cycles", THREAD(.flags = PERF_SET_CLOCK_FALLBACK));
    spin(10);
    assert_true(exact_total(set, 0) >= 9000000);
    assert_int_equal(flags_of(set, 0), PERF_SET_COUNT_SUBSTITUTED);
    const struct perf_set_event event = event_of(set, 0);
    assert_true(event.flags & PERF_SET_COUNT_SUBSTITUTED);
    assert_int_equal(event.type, PERF_TYPE_SOFTWARE);
    assert_int_equal(event.config, PERF_COUNT_SW_CPU_CLOCK);
    assert_string_equal(event.unit, "ns");
}

TEST(only_cycles_falls_back_to_the_clock) {
    require(NEEDS_NO_PMU);
    assert_refused(try_open("instructions", THREAD(.flags = PERF_SET_CLOCK_FALLBACK)), NO_PMU);
}

TEST(a_rate_above_the_kernels_limit_gives_the_limit) {
    const long limit = read_number("/proc/sys/kernel/perf_event_max_sample_rate");
    assert_refused(try_open("cpu-clock", THREAD(.sample_hz = limit + 1)), SAMPLE_RATE);
    assert_says(text("%ld", limit));
    assert_says("perf_event_max_sample_rate");
}

static void open_with_few_fds(void *flags) {
    const char *events = repeated("faults", 77);
    const int before = count_fds();
    assert_return_code(setrlimit(RLIMIT_NOFILE, &(struct rlimit){53, 53}), errno);
    const struct perf_set_opts *opts = THREAD(.flags = *(uint32_t *)flags);
    const int needed = assert_ok(perf_set_dry_run(events, opts, &failure));
    assert_refused(try_open(events, opts), FD_LIMIT);
    assert_int_equal(failure.code, EMFILE);
    assert_says(text("%d", needed));
    assert_says("53");
    assert_int_equal(count_fds(), before);
}

TEST(the_fd_limit_gives_the_need_and_the_limit) {
    run_in_child(open_with_few_fds, &(uint32_t){0});
}

TEST(best_effort_does_not_hide_the_fd_limit) {
    run_in_child(open_with_few_fds, &(uint32_t){PERF_SET_BEST_EFFORT});
}

static void open_under_filter(void *error) {
    block_syscall(SYS_perf_event_open, *(int *)error);
    assert_refused(try_open("faults", THREAD()), SECCOMP);
    assert_int_equal(failure.code, *(int *)error);
    assert_says("seccomp");
    assert_says("perf_event_open");
}

TEST(a_seccomp_filter_is_named_as_the_cause) {
    require(NEEDS_SECCOMP);
    run_in_child(open_under_filter, &(int){EPERM});
    run_in_child(open_under_filter, &(int){ENOSYS});
}

TEST(every_reason_has_its_own_name) {
    assert_string_equal(perfattach_reason_name(PERFATTACH_REASON_NONE), "none");
    assert_string_equal(perfattach_reason_name(PERFATTACH_REASON_NO_PMU), "no_pmu");
    assert_string_equal(perfattach_reason_name(PERFATTACH_REASON_BAD_CPU), "bad_cpu");
    assert_string_equal(perfattach_reason_name(PERFATTACH_REASON_CUT_OFF), "cut_off");
    assert_string_equal(perfattach_reason_name(UINT32_MAX), "unknown");
    for (uint32_t reason = 1; reason <= PERFATTACH_REASON_CUT_OFF; reason++) {
        for (uint32_t other = 0; other < reason; other++) {
            assert_string_not_equal(perfattach_reason_name(reason), perfattach_reason_name(other));
        }
    }
}
