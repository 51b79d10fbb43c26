/* SPDX-License-Identifier: MIT */
/* Failing each syscall of a call in turn: nothing leaks, and what is left works. */
#include "support/support.h"

enum { FEW_PAGES = 500 };

/* The call under test, and which of its syscalls is to fail. */
static struct trial {
    const char *events;
    const struct perf_set_opts *opts;
    struct target *target;
    struct firings *programs;
    struct perf_set *set;
    int victim;
    int seen;
    int failures;
    int fds;
    int mappings;
} trial;

static int fail_the_victim(const struct seccomp_data *call, void *unused) {
    (void)unused;
    return can_fail(call) && ++trial.seen == trial.victim ? EIO : 0;
}

/* Makes the call with its next syscall failing. A call may do without one, and succeed. */
static bool succeeds(int (*call)(void *)) {
    trial.victim++;
    trial.seen = 0;
    trial.fds = count_fds();
    trial.mappings = count_kernel_mappings();
    poison_failure();
    const int result = intercept(call, fail_the_victim, NULL);
    if (result >= 0) {
        return true;
    }
    trial.failures++;
    check_refused(result, failure.reason, __FILE__, __LINE__);
    /* A set's thread holds one more while it looks at the CPUs. */
    for (const double began = seconds_now();
         count_fds() > trial.fds || count_kernel_mappings() != trial.mappings;) {
        keep_waiting(began, failure.message, __FILE__, __LINE__);
    }
    return false;
}

static bool syscalls_remain(void) {
    if (trial.seen >= trial.victim) {
        return true;
    }
    assert_true(trial.failures > 0);
    return false;
}

static void assert_counts(void) {
    const uint64_t before = total_of(trial.set, 0).raw;
    run_on(trial.target, touch_pages, FEW_PAGES);
    const uint64_t counted = exact_total(trial.set, 0) - before;
    assert_in_range(counted, FEW_PAGES,
                    trial.opts->scope == PERF_SET_SCOPE_SYSTEM ? INT64_MAX
                                                               : FEW_PAGES + STRAY_FAULTS);
}

static void assert_fires(bool expected) {
    take_firings(trial.programs);
    assert_counts();
    assert_in_range(take_firings(trial.programs), expected ? FEW_PAGES : 0,
                    expected ? FEW_PAGES + STRAY_FAULTS : 0);
    assert_int_equal(event_of(trial.set, 0).attachment != PERF_SET_ATTACHMENT_NONE, expected);
}

static int open_call(void *unused) {
    (void)unused;
    return perf_set_open(trial.events, trial.opts, &trial.set, &failure);
}

static void fail_each_syscall_of_open(struct target *target, const struct perf_set_opts *opts) {
    trial = (struct trial){"{page-faults,task-clock},software/config=5/", opts, target};
    assert_ok(try_open(trial.events, opts));
    while (syscalls_remain()) {
        if (succeeds(open_call)) {
            start(adopt_set(trial.set));
            assert_counts();
            close_set(trial.set);
            assert_int_equal(count_fds(), trial.fds);
        } else {
            assert_null(trial.set);
        }
    }
}

TEST(a_failed_open_of_the_system_leaks_nothing) {
    fail_each_syscall_of_open(spawn_process(NULL), SYSTEM());
}

TEST(a_failed_open_of_a_thread_leaks_nothing) {
    struct target *thread = spawn_thread(NULL);
    fail_each_syscall_of_open(thread, THREAD(.pid = id_of(thread), .flags = PERF_SET_PER_CPU));
}

/* The thread of a child is the one that a listing which failed unnoticed would miss. */
TEST(a_failed_open_of_a_process_leaks_nothing_and_misses_no_thread) {
    struct target *process = spawn_process(NULL);
    fail_each_syscall_of_open(spawn_thread(spawn_process(process)),
                              PROCESS(.pid = id_of(process), .flags = PERF_SET_CHILDREN));
}

TEST(a_failed_open_of_each_thread_leaks_nothing) {
    struct target *process = spawn_process(NULL);
    fail_each_syscall_of_open(process,
                              PROCESS(.pid = id_of(process), .flags = PERF_SET_PER_THREAD));
}

TEST(a_failed_open_of_a_cgroup_leaks_nothing) {
    const char *cgroup = make_cgroup(NULL);
    struct target *process = spawn_process(NULL);
    move_to_cgroup(cgroup, id_of(process));
    fail_each_syscall_of_open(process, CGROUP(.cgroup = cgroup));
}

static int attach_call(void *unused) {
    (void)unused;
    return try_attach(trial.set, trial.programs->progs.on_sample, NULL);
}

static int detach_call(void *unused) {
    (void)unused;
    return perf_set_detach_bpf(trial.set, 0, &failure);
}

static void begin_with_running_set(struct target *process, const struct perf_set_opts *opts) {
    trial = (struct trial){.opts = opts, .programs = load_programs(id_of(process))};
    trial.set = open_started("{page-faults,task-clock}", opts);
    trial.target = spawn_thread(process);
}

static void fail_each_syscall_of_attach(struct target *process, const struct perf_set_opts *opts) {
    begin_with_running_set(process, opts);
    while (syscalls_remain()) {
        const uint64_t before = total_of(trial.set, 0).raw;
        if (!succeeds(attach_call)) {
            assert_fires(false);
            assert_ok(attach_call(NULL));
        }
        assert_fires(true);
        detach(trial.set);
        assert_true(total_of(trial.set, 0).raw >= before + FEW_PAGES);
    }
}

TEST(a_failed_attach_to_the_system_attaches_nowhere) {
    fail_each_syscall_of_attach(spawn_process(NULL), SYSTEM(.sample_period = 1));
}

TEST(a_failed_attach_to_a_process_attaches_nowhere) {
    struct target *process = spawn_process(NULL);
    spawn_thread(process);
    fail_each_syscall_of_attach(
        process, PROCESS(.pid = id_of(process), .sample_period = 1, .flags = CHILDREN_IF_NEEDED));
}

TEST(a_failed_detach_from_a_process_leaves_the_program_attached) {
    struct target *process = spawn_process(NULL);
    begin_with_running_set(
        process, PROCESS(.pid = id_of(process), .sample_period = 1, .flags = CHILDREN_IF_NEEDED));
    while (syscalls_remain()) {
        assert_ok(attach_call(NULL));
        if (!succeeds(detach_call)) {
            assert_fires(true);
            detach(trial.set);
        }
        assert_fires(false);
    }
}

static int attach_to_tracepoint_call(void *unused) {
    (void)unused;
    return try_attach(trial.set, trial.programs->progs.on_tracepoint, NULL);
}

TEST(a_failed_attach_to_a_tracepoint_attaches_nowhere) {
    require(NEEDS_TRACEPOINTS);
    trial = (struct trial){.programs = load_programs(getpid())};
    trial.set = open_started(GETPPID_TRACEPOINT, SYSTEM());
    while (syscalls_remain()) {
        const bool attached = succeeds(attach_to_tracepoint_call);
        call_getppid(CALLS);
        assert_int_equal(take_firings(trial.programs), attached ? CALLS : 0);
        if (attached) {
            detach(trial.set);
        }
    }
}

static int fill_call(void *unused) {
    (void)unused;
    return perf_set_fill_map(trial.set, 0, bpf_map__fd(trial.programs->maps.counters), &failure);
}

TEST(a_failed_fill_leaves_the_map_empty) {
    trial = (struct trial){.programs = load_programs(0)};
    pin_to_cpu(usable_cpu(0));
    while (syscalls_remain()) {
        trial.set = open_started("cpu-clock", SYSTEM());
        const bool filled = succeeds(fill_call);
        assert_int_equal(read_through_map(trial.programs) != -ENOENT, filled);
        close_set(trial.set);
    }
}

static int get_fds_call(void *unused) {
    (void)unused;
    struct perf_set_fd fds[3];
    const int count = perf_set_get_fds(trial.set, PERF_SET_ALL_EVENTS, INTO(fds), &failure);
    for (int i = 0; i < count; i++) {
        close(fds[i].fd);
    }
    return count;
}

TEST(a_failed_get_fds_leaves_nothing_to_close) {
    trial = (struct trial){.set = open_set("faults,faults,faults", THREAD())};
    while (syscalls_remain()) {
        succeeds(get_fds_call);
    }
}

static struct perf_set_count deltas[2];

static int delta_call(void *unused) {
    (void)unused;
    return perf_set_group_delta(trial.set, PERF_SET_ALL_GROUPS, INTO(deltas), &failure);
}

TEST(a_delta_whose_read_fails_does_not_end_the_interval) {
    trial = (struct trial){.set = open_set("page-faults,minor-faults", THREAD())};
    while (syscalls_remain()) {
        count_pages(trial.set, PAGES);
        if (!succeeds(delta_call)) {
            assert_ok(delta_call(NULL));
        }
        assert_faults(deltas[0].value, PAGES);
        assert_faults(deltas[1].value, PAGES);
    }
}
