/* SPDX-License-Identifier: MIT */
/* A meter's cached reads, its fallback, and its answers to bad calls. */
#include "support/meters.h"

#include <sys/resource.h>

enum { MILLISECOND = 1000000 };
static const uint64_t an_hour = 3600ULL * 1000 * MILLISECOND;

static uint64_t now_ns(void) {
    return (uint64_t)(seconds_now() * 1e9);
}

static struct perfattach_meter *shared_meter;
static struct perfattach_snapshot *shared_snapshot;
static atomic_bool is_reading;
static atomic_int syscalls_while_reading;

static int read_from_the_cache(__attribute__((unused)) void *unused) {
    struct perf_set_count rows[1];
    int result = 0;
    is_reading = true;
    for (int i = 0; i < 1000 && result >= 0; i++) {
        const uint32_t flags = PERFATTACH_READ_CACHED | (i % 2 ? PERFATTACH_READ_DELTA : 0);
        result = perfattach_meter_read_totals(shared_meter, flags, INTO(rows), NULL, NULL) |
                 perfattach_meter_read_cgroups(shared_meter, flags, shared_snapshot, NULL);
    }
    is_reading = false;
    return result;
}

/* A lock may be contended, and the clock is a syscall under emulation. */
static int count_syscall(const struct seccomp_data *call, __attribute__((unused)) void *unused) {
    syscalls_while_reading += is_reading && call->nr != SYS_futex && call->nr != SYS_clock_gettime;
    return 0;
}

TEST_EACH_METHOD(cached_reads_make_no_syscall) {
    require(NEEDS_SECCOMP);
    shared_meter = start_meter("page-faults", METER_OPTS(.root = make_cgroup(NULL),
                                                         .max_age_ns = an_hour, .method = method));
    shared_snapshot = read_cgroups(shared_meter, PERFATTACH_READ_DELTA)->snapshot;
    assert_int_equal(intercept(read_from_the_cache, count_syscall, NULL), 1);
    assert_int_equal(syscalls_while_reading, 0);
}

TEST_EACH_METHOD(cached_values_are_no_older_than_the_bound) {
    const uint64_t bound = 20ULL * MILLISECOND;
    struct perfattach_meter *meter =
        start_meter("cpu-clock", METER_OPTS(.max_age_ns = bound, .method = method));
    uint64_t first = 0;
    for (const uint64_t began = now_ns(); now_ns() < began + 5 * bound || first == 0; usleep(500)) {
        struct perf_set_count rows[1];
        uint64_t time = 0;
        const uint64_t before = now_ns();
        assert_ok(perfattach_meter_read_totals(meter, PERFATTACH_READ_CACHED, INTO(rows), &time,
                                               &failure));
        assert_in_range(time, before - bound, now_ns());
        first = first ? first : rows[0].value;
    }
    wait_until(meter_total(meter, PERFATTACH_READ_CACHED, 0).value > first);
}

static atomic_bool flushing_ends;

static void *fault_and_flush(void *meter) {
    while (!flushing_ends) {
        struct perf_set_count rows[PERFATTACH_METER_MAX_EVENTS];
        touch_pages(1);
        must(perfattach_meter_read_totals(meter, 0, INTO(rows), NULL, NULL) > 0);
    }
    return NULL;
}

/* Twins are read one after the other, and a flush of our own CPU takes no fault in between. */
TEST(cached_rows_are_never_torn) {
    require(NEEDS_SMP);
    const char *twins = "faults";
    for (int i = 1; i < PERFATTACH_METER_MAX_EVENTS; i++) {
        twins = text("%s,faults", twins);
    }
    pin_to_cpu(usable_cpu(1));
    struct perfattach_meter *meter =
        start_meter(text("{%s}", twins), METER_OPTS(.cpus = text("%d", usable_cpu(1))));
    pthread_t writer;
    flushing_ends = false;
    must(pthread_create(&writer, NULL, fault_and_flush, meter) == 0);
    pin_to_cpu(usable_cpu(0));
    struct perf_set_count rows[PERFATTACH_METER_MAX_EVENTS] = {0};
    int torn = 0;
    /* Emulated CPUs that take turns would need minutes for many flushes. */
    const uint64_t flushes = machine_has(NEEDS_GUEST) ? 50 : 5000;
    while (rows[0].raw < flushes && perfattach_meter_read_totals(meter, PERFATTACH_READ_CACHED,
                                                                 INTO(rows), NULL, NULL) > 0) {
        torn += rows[0].raw != rows[LENGTH(rows) - 1].raw;
    }
    flushing_ends = true;
    pthread_join(writer, NULL);
    assert_true(rows[0].raw >= flushes);
    assert_int_equal(torn, 0);
}

static void meter_without_bpf(void *root) {
    block_syscall(SYS_bpf, EPERM);
    assert_refused(try_meter("faults", METER_OPTS(.method = PERFATTACH_METER_METHOD_BPF)),
                   PERMISSION);
    struct target *member = spawn_in(root);
    struct perfattach_meter *meter = start_meter("faults", METER_OPTS(.root = root));
    const struct perfattach_meter_info info = meter_info(meter);
    assert_int_equal(info.method, PERFATTACH_METER_METHOD_EVENTS);
    assert_non_null(strstr(info.fallback.message, "CAP_BPF"));
    run_on(member, touch_pages, PAGES);
    assert_faults(counts_of(read_cgroups(meter, 0), root)->value, PAGES);
}

TEST(without_bpf_it_uses_ordinary_events_and_says_why) {
    require(NEEDS_BPF);
    require(NEEDS_SECCOMP);
    run_in_child(meter_without_bpf, text("%s", make_cgroup(NULL)));
}

static void meter_as_user(__attribute__((unused)) void *unused) {
    become_user(NOBODY);
    assert_refused(try_meter("faults", NULL), PERMISSION);
    assert_says("CAP_PERFMON");
}

static void outgrow_the_descriptors(void *root) {
    struct rlimit limit;
    getrlimit(RLIMIT_NOFILE, &limit);
    const rlim_t usual = limit.rlim_cur;
    for (int spare = 10; spare < 20; spare++) {
        const char *tree = make_cgroup(root);
        struct perfattach_meter *meter = start_meter(
            "faults", METER_OPTS(.root = tree, .method = PERFATTACH_METER_METHOD_EVENTS));
        limit.rlim_cur = count_fds() + spare;
        assert_return_code(setrlimit(RLIMIT_NOFILE, &limit), errno);
        for (int i = 0; i < 20; i++) {
            make_cgroup(tree);
            undo_now(read_cgroups(meter, 0));
        }
        assert_true(read_cgroups(meter, 0)->info.overflowed > 0);
        undo_now(meter);
        limit.rlim_cur = usual;
        assert_return_code(setrlimit(RLIMIT_NOFILE, &limit), errno);
    }
}

TEST(without_bpf_cgroups_overflow_before_the_descriptors_run_out) {
    run_in_child(outgrow_the_descriptors, (void *)make_cgroup(NULL));
}

TEST(an_empty_snapshot_needs_no_arrays) {
    const struct perfattach_snapshot *empty = read_cgroups(open_meter("faults", NULL), 0)->snapshot;
    assert_int_equal(
        perfattach_snapshot_get_counts(empty, NULL, 0, sizeof(struct perf_set_count), NULL), 0);
}

TEST(an_ordinary_user_is_told_what_it_takes) {
    require(NEEDS_ROOT);
    require(NEEDS_RESTRICTED);
    run_in_child(meter_as_user, NULL);
}

TEST_EACH_METHOD(best_effort_marks_what_is_unsupported_and_counts_the_rest) {
    const char *events = UNSUPPORTED_EVENT ",{" UNSUPPORTED_EVENT ",faults}";
    const uint32_t flags = PERFATTACH_METER_BEST_EFFORT;
    const char *root = make_cgroup(NULL);
    struct target *member = spawn_in(root);
    struct perfattach_meter *meter =
        open_meter(events, METER_OPTS(.flags = flags, .root = root, .method = method));
    struct perfattach_error why;
    assert_int_equal(perfattach_meter_explain(meter, 2, &why, NULL), 1);
    assert_int_equal(why.reason, PERFATTACH_REASON_IDLE);
    assert_ok(perfattach_meter_start(meter, &failure));
    run_on(member, touch_pages, PAGES);

    const struct perf_set_count *counts = counts_of(read_cgroups(meter, 0), root);
    assert_int_equal(counts[1].state, PERF_SET_STATE_UNSUPPORTED);
    assert_faults(counts[2].value, PAGES);
    assert_int_equal(perfattach_meter_explain(meter, 1, &why, NULL), 1);
    assert_int_equal(why.reason, PERFATTACH_REASON_UNSUPPORTED);
    assert_int_equal(why.event, 1);
    assert_int_equal(perfattach_meter_explain(meter, 2, &why, NULL), 0);
    struct perf_set_event described[3];
    assert_int_equal(perfattach_meter_get_events(meter, INTO(described), NULL), 3);
    assert_string_equal(described[2].name, "page-faults");
    assert_int_equal(described[2].group, 1);

    assert_refused(try_meter(events, METER_OPTS(.method = method)), UNSUPPORTED);
    assert_refused(try_meter(UNSUPPORTED_EVENT, METER_OPTS(.flags = flags)), UNSUPPORTED);
}

TEST(bad_options_are_refused) {
    const char *root = make_cgroup(NULL);
    const char *list[] = {root, NULL};
    const struct perfattach_meter_opts *invalid[] = {
        METER_OPTS(.flags = 2),
        METER_OPTS(.method = 3),
        METER_OPTS(.root = " "),
        METER_OPTS(.max_cgroups = 5),
        METER_OPTS(.cgroup_count = 1),
        METER_OPTS(.cgroups = list),
        METER_OPTS(.cgroups = list, .cgroup_count = 2),
        METER_OPTS(.root = root, .cgroups = list, .cgroup_count = 1),
        &(struct perfattach_meter_opts){0},
    };
    for (size_t i = 0; i < LENGTH(invalid); i++) {
        assert_refused(try_meter("faults", invalid[i]), INVALID_ARGUMENT);
    }
    assert_refused(try_meter(NULL, NULL), INVALID_ARGUMENT);
    assert_refused(try_meter("{faults", NULL), SYNTAX);
    assert_refused(try_meter("faults", METER_OPTS(.cpus = "1-")), BAD_CPU);
    assert_refused(try_meter("faults", METER_OPTS(.root = "no-such.slice")), NO_TARGET);
    assert_says("no-such.slice");
    assert_refused(try_meter("faults", METER_OPTS(.root = "/proc/sys")), NO_TARGET);
    assert_refused(try_meter("faults", METER_OPTS(.max_age_ns = 999999)), LIMIT);
    assert_refused(try_meter("faults", METER_OPTS(.root = root, .max_cgroups = 65537)), LIMIT);
    assert_refused(try_meter("@software,@software,@software,@software,@software,@software", NULL),
                   LIMIT);
    assert_says("at most 32");
}

TEST(bad_reads_are_refused_and_end_no_interval) {
    struct perfattach_meter *meter = start_meter("faults,cs", NULL);
    struct perf_set_count rows[1];
    struct perfattach_error why;
    touch_pages(PAGES);
    assert_refused(
        perfattach_meter_read_totals(meter, PERFATTACH_READ_DELTA, INTO(rows), NULL, &failure),
        CAPACITY);
    assert_refused(perfattach_meter_read_totals(meter, 8, INTO(rows), NULL, &failure),
                   INVALID_ARGUMENT);
    assert_refused(perfattach_meter_read_cgroups(meter, 0, NULL, &failure), INVALID_ARGUMENT);
    assert_refused(perfattach_meter_explain(meter, 2, &why, &failure), INVALID_ARGUMENT);
    assert_refused(perfattach_meter_start(NULL, &failure), INVALID_ARGUMENT);
    assert_true(meter_total(meter, PERFATTACH_READ_DELTA, 0).value >= PAGES);
    assert_int_equal(read_cgroups(meter, 0)->info.cgroups, 0);
}

static void use_in_child(void *meter) {
    struct perf_set_count rows[1];
    assert_refused(perfattach_meter_stop(meter, &failure), FORKED);
    assert_refused(
        perfattach_meter_read_totals(meter, PERFATTACH_READ_CACHED, INTO(rows), NULL, &failure),
        FORKED);
    assert_refused(perfattach_meter_read_cgroups(meter, 0, shared_snapshot, &failure), FORKED);
    perfattach_meter_close(meter);
}

TEST_EACH_METHOD(a_forked_child_can_only_close_it_and_the_parents_runs_on) {
    const char *root = make_cgroup(NULL);
    struct target *member = spawn_in(root);
    struct perfattach_meter *meter =
        start_meter("faults", METER_OPTS(.root = root, .method = method));
    shared_snapshot = read_cgroups(meter, 0)->snapshot;
    run_in_child(use_in_child, meter);
    run_on(member, touch_pages, PAGES);
    assert_faults(counts_of(read_cgroups(meter, 0), root)->value, PAGES);
}
