/* SPDX-License-Identifier: MIT */
/* Tracepoints: counting them, and running programs on them. */
#include "support/support.h"

#include <sys/mount.h>

static struct firings *programs;

static struct perf_set *open_tracepoint(const struct perf_set_opts *opts) {
    require(NEEDS_TRACEPOINTS);
    return open_set(GETPPID_TRACEPOINT, opts);
}

static uint64_t firings_from_calls(void) {
    take_firings(programs);
    call_getppid(CALLS);
    return take_firings(programs);
}

TEST(n_calls_hit_a_tracepoint_n_times) {
    struct perf_set *set = open_tracepoint(THREAD());
    for (int round = 1; round <= 2; round++) {
        call_getppid(CALLS);
        start(set);
        call_getppid(CALLS);
        stop(set);
        assert_int_equal(exact_total(set, 0), round * CALLS);
    }
    assert_string_equal(event_of(set, 0).name, GETPPID_TRACEPOINT);
    assert_int_equal(event_of(set, 0).type, PERF_TYPE_TRACEPOINT);
    assert_int_equal(event_of(set, 0).config,
                     read_number(TRACEFS_PATH "/events/syscalls/sys_enter_getppid/id"));
}

TEST(wildcards_expand_in_alphabetical_order) {
    require(NEEDS_TRACEPOINTS);
    struct perf_set *set = open_started("sysc?lls:sys_e*_getppid", THREAD());
    call_getppid(CALLS);
    assert_int_equal(info_of(set).events, 2);
    assert_string_equal(event_of(set, 0).name, GETPPID_TRACEPOINT);
    assert_string_equal(event_of(set, 1).name, "syscalls:sys_exit_getppid");
    assert_int_equal(exact_total(set, 1), CALLS);
}

TEST(the_limit_on_events_applies_after_wildcards_expand) {
    require(NEEDS_TRACEPOINTS);
    assert_refused(try_open("syscalls:*,syscalls:*,syscalls:*", THREAD()), LIMIT);
}

TEST(only_syscall_tracepoints_count_in_user_mode) {
    require(NEEDS_TRACEPOINTS);
    struct perf_set *set = open_started(GETPPID_TRACEPOINT ":u,sched:sched_switch:u", THREAD());
    call_getppid(CALLS);
    assert_int_equal(exact_total(set, 0), CALLS);
    assert_int_equal(total_of(set, 1).state, PERF_SET_STATE_UNSUPPORTED);
    assert_int_equal(explain(set, 1), PERFATTACH_REASON_KERNEL_ONLY);
}

TEST(a_misspelt_tracepoint_gets_the_nearest_name) {
    require(NEEDS_TRACEPOINTS);
    assert_refused(try_open("sched:sched_swich", THREAD()), UNKNOWN_EVENT);
    assert_says("sched_switch");
}

static void open_without_tracefs(void *unused) {
    (void)unused;
    assert_return_code(unshare(CLONE_NEWNS), errno);
    while (umount2(TRACEFS_PATH, MNT_DETACH) == 0 ||
           umount2("/sys/kernel/debug", MNT_DETACH) == 0) {
    }
    assert_refused(try_open(GETPPID_TRACEPOINT, THREAD()), NOT_MOUNTED);
    assert_says("tracefs");
    assert_int_not_equal(access(TRACEFS_PATH "/events", F_OK), 0);
}

TEST(a_missing_tracefs_is_named_and_left_unmounted) {
    require(NEEDS_MOUNTS);
    run_in_child(open_without_tracefs, NULL);
}

TEST(a_program_runs_once_per_hit_on_every_cpu_and_the_hits_are_counted) {
    programs = load_programs(getpid());
    struct perf_set *set = open_tracepoint(SYSTEM());
    assert_ok(try_attach(set, programs->progs.on_tracepoint, ATTACH(.cookie = COOKIE(42))));
    start(set);
    for (int i = 0; i < usable_cpu_count(); i++) {
        pin_to_cpu(usable_cpu(i));
        assert_int_equal(firings_from_calls(), CALLS);
        assert_true(total_on_cpu(set, 0, usable_cpu(i)).value >= CALLS);
    }
    assert_int_equal(programs->bss->last_cookie, COOKIE(42));
    assert_int_equal(event_of(set, 0).attachment, USUAL_ATTACHMENT);
}

static void assert_calls_take_effect(bool with_forks) {
    programs = load_programs(getpid());
    struct perf_set *set = open_tracepoint(SYSTEM());
    /* Another user of the tracepoint keeps it live whatever this set does. */
    start(open_tracepoint(THREAD()));
    attach(set, programs->progs.on_tracepoint);
    assert_int_equal(firings_from_calls(), 0);

    void (*const silencers[])(struct perf_set *) = {stop, detach, close_set};
    for (size_t i = 0; i < LENGTH(silencers); i++) {
        start(set);
        if (event_of(set, 0).attachment == PERF_SET_ATTACHMENT_NONE) {
            attach(set, programs->progs.on_tracepoint);
        }
        assert_int_equal(firings_from_calls(), CALLS);
        if (with_forks) {
            spawn_process(NULL);
        }
        silencers[i](set);
        assert_int_equal(firings_from_calls(), 0);
    }
}

TEST(a_program_is_silent_after_stop_detach_and_close) {
    assert_calls_take_effect(false);
}

TEST(a_forked_child_does_not_keep_a_program_firing) {
    assert_calls_take_effect(true);
}

static int attach_and_start(void *set) {
    const int result = try_attach(set, programs->progs.on_tracepoint, NULL);
    return result < 0 ? result : perf_set_start(set, &failure);
}

TEST(without_links_the_ioctl_attaches_once_and_stop_still_works) {
    programs = load_programs(getpid());
    struct perf_set *set = open_tracepoint(SYSTEM());
    assert_ok(intercept(attach_and_start, refuse_links, set));
    assert_int_equal(event_of(set, 0).attachment, PERF_SET_ATTACHMENT_IOCTL);
    assert_int_equal(firings_from_calls(), CALLS);
    stop(set);
    assert_int_equal(firings_from_calls(), 0);
}

TEST(a_scope_or_cpu_list_that_the_kernel_would_ignore_is_refused) {
    programs = load_programs(0);
    const struct perf_set_opts *scopes[] = {THREAD(), PROCESS(),
                                            SYSTEM(.cpus = text("%d", usable_cpu(0)))};
    for (size_t i = 0; i < LENGTH(scopes); i++) {
        assert_refused(try_attach(open_tracepoint(scopes[i]), programs->progs.on_tracepoint, NULL),
                       NOT_HONOURED);
    }
}

TEST(a_program_of_another_type_is_refused) {
    programs = load_programs(0);
    struct perf_set *set = open_tracepoint(SYSTEM(.sample_period = 1));
    assert_refused(try_attach(set, programs->progs.on_sample, NULL), BAD_PROGRAM);
    assert_refused(try_attach(set, programs->progs.on_probe, NULL), BAD_PROGRAM);
}
