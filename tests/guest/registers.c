/* SPDX-License-Identifier: MIT */
/* A thread reads its own hardware counters with no syscall. These run wherever there is a PMU. */
#include "support.h"

enum { READS = 100000, LOOP = 20000000 };

#define BY_REGISTERS THREAD(.flags = PERF_SET_REGISTER_READS)
#define ONE "instructions:u"
#define GROUP "{instructions:u,cycles:u}"

static void allow_register_reads(void) {
    require(NEEDS_PMU);
    if (machine_has(NEEDS_GUEST)) {
        set_kernel_setting("perf_user_access", 1);
    }
    require(NEEDS_USER_READS);
}

/* The read syscalls of this thread so far, less those that this function has made. */
static long read_syscalls(void) {
    static _Thread_local long own;
    const char *field = strstr(read_file("/proc/thread-self/io"), "syscr:");
    must(field != NULL);
    return strtol(field + strlen("syscr:"), NULL, 10) - own++;
}

static struct perf_set_count first_row(struct perf_set *set) {
    struct perf_set_count rows[2];
    must(perf_set_group_read(set, 0, INTO(rows), NULL) > 0);
    return rows[0];
}

static long syscalls_in_reads(struct perf_set *set, long reads) {
    const long before = read_syscalls();
    for (long i = 0; i < reads; i++) {
        first_row(set);
    }
    return read_syscalls() - before;
}

struct watched_reads {
    const char *events;
    atomic_bool reading;
    atomic_int syscalls;
};

static int count_syscall(const struct seccomp_data *call, void *context) {
    (void)call;
    struct watched_reads *watched = context;
    watched->syscalls += watched->reading;
    return 0;
}

static int read_many_times(void *context) {
    struct watched_reads *watched = context;
    struct perf_set *set = NULL;
    must(perf_set_open(watched->events, BY_REGISTERS, &set, NULL) == 0);
    must(perf_set_start(set, NULL) == 0);
    struct perf_set_count last = first_row(set);
    watched->reading = true;
    for (int i = 0; i < READS; i++) {
        const struct perf_set_count row = first_row(set);
        must(row.state == PERF_SET_STATE_EXACT && row.value == row.raw);
        must(row.raw > last.raw && row.enabled_ns >= last.enabled_ns);
        last = row;
    }
    watched->reading = false;
    perf_set_close(set);
    return 0;
}

static void *keep_waking(void *done) {
    while (!*(atomic_bool *)done) {
        usleep(20);
    }
    return NULL;
}

/* The other thread preempts reads halfway, and the kernel then rewrites the events' pages. */
TEST(a_hundred_thousand_reads_make_no_syscall) {
    allow_register_reads();
    require(NEEDS_SECCOMP);
    pin_to_cpu(usable_cpu(0));
    atomic_bool done = false;
    pthread_t waker;
    assert_int_equal(pthread_create(&waker, NULL, keep_waking, &done), 0);
    struct watched_reads one = {.events = ONE};
    struct watched_reads group = {.events = GROUP};
    intercept(read_many_times, count_syscall, &one);
    intercept(read_many_times, count_syscall, &group);
    done = true;
    pthread_join(waker, NULL);
    assert_int_equal(one.syscalls, 0);
    assert_int_equal(group.syscalls, 0);
}

struct kernel_reading {
    uint64_t raw;
    uint64_t enabled_ns;
    uint64_t running_ns;
};

static int fd_of(struct perf_set *set, uint32_t event) {
    struct perf_set_fd fds[1];
    assert_ok(perf_set_get_fds(set, event, INTO(fds), &failure));
    return close_later(fds[0].fd);
}

static struct kernel_reading ask_kernel(int fd) {
    struct kernel_reading reading;
    assert_int_equal(read(fd, &reading, sizeof reading), sizeof reading);
    return reading;
}

/* Reads a group, whose last event must lie between what read() gives before and after. */
static struct perf_set_count read_between_syscalls(struct perf_set *set, uint32_t group, int fd) {
    struct perf_set_count rows[2];
    const struct kernel_reading before = ask_kernel(fd);
    const int count = perf_set_group_read(set, group, INTO(rows), NULL);
    const struct kernel_reading after = ask_kernel(fd);
    assert_in_range(count, 1, LENGTH(rows));
    const struct perf_set_count row = rows[count - 1];
    assert_in_range(row.raw, before.raw, after.raw);
    /* A member's times are not quite its leader's. */
    if (count == 1) {
        assert_in_range(row.enabled_ns, before.enabled_ns, after.enabled_ns);
        assert_in_range(row.running_ns, before.running_ns, after.running_ns);
    }
    return row;
}

static void assert_agrees_with_the_kernel(const char *events, int reads) {
    allow_register_reads();
    struct perf_set *set = open_started(events, BY_REGISTERS);
    const int fd = fd_of(set, info_of(set).events - 1);
    const long before = read_syscalls();
    for (int i = 0; i < reads; i++) {
        assert_int_equal(read_between_syscalls(set, 0, fd).state, PERF_SET_STATE_EXACT);
        if (i % 1000 == 0) {
            usleep(100);
        }
    }
    assert_int_equal(read_syscalls() - before, 2 * reads);
}

TEST(values_and_times_agree_with_read) {
    assert_agrees_with_the_kernel(ONE, READS);
}

TEST(a_group_member_agrees_with_read) {
    assert_agrees_with_the_kernel(GROUP, READS / 10);
}

TEST(totals_deltas_and_resets_give_the_length_of_a_loop) {
    allow_register_reads();
    struct perf_set *set = open_started(GROUP, BY_REGISTERS);
    struct perf_set_count rows[2];
    run_instructions(LOOP);
    assert_ok(perf_set_reset(set, &failure));
    const long before = read_syscalls();
    for (int loops = 1; loops <= 3; loops++) {
        run_instructions(LOOP);
        assert_ok(perf_set_group_delta(set, 0, INTO(rows), &failure));
        assert_near(rows[0].value, LOOP, 0.001);
        assert_near(first_row(set).value, loops * LOOP, 0.001);
    }
    assert_int_equal(read_syscalls(), before);
}

/* Arm's counters have 32 bits, and the kernel sets them to wrap after 2^31 events. */
TEST(a_count_carries_on_when_the_register_wraps) {
    allow_register_reads();
    struct perf_set *set = open_started(ONE, BY_REGISTERS);
    for (long loops = 1; loops * LOOP < 9L << 28; loops++) {
        run_instructions(LOOP);
        assert_near(first_row(set).value, loops * LOOP, 0.001);
    }
}

TEST(values_stay_right_under_multiplexing) {
    enum { EVENTS = 24, ROUNDS = 400, STEP = 1000000 };
    allow_register_reads();
    struct perf_set *set = open_set(repeated(ONE, EVENTS), BY_REGISTERS);
    int fds[EVENTS];
    for (int event = 0; event < EVENTS; event++) {
        fds[event] = fd_of(set, event);
    }
    start(set);
    const long before = read_syscalls();
    for (int round = 0; round < ROUNDS; round++) {
        run_instructions(STEP);
        read_between_syscalls(set, round % EVENTS, fds[round % EVENTS]);
    }
    /* Only an event that is waiting for its turn needs the syscall. */
    assert_in_range(read_syscalls() - before - (2L * ROUNDS), 1, ROUNDS - 1);
    for (int event = 0; event < EVENTS; event++) {
        const struct perf_set_count row = read_between_syscalls(set, event, fds[event]);
        assert_int_equal(row.state, PERF_SET_STATE_SCALED);
        /* A real CPU's pace varies, so only the emulator's estimates have a known answer. */
        if (machine_has(NEEDS_EXACT_PMU)) {
            assert_near(row.value, ROUNDS * STEP, 0.03);
        }
    }
}

static struct perf_set *shared_set;
static struct perf_set_count row_elsewhere;
static long syscalls_elsewhere;

/* This thread's own counter is in the register that the other's page names. */
static void read_shared_set(long reads) {
    struct perf_set *own = NULL;
    must(perf_set_open(ONE, BY_REGISTERS, &own, NULL) == 0 && perf_set_start(own, NULL) == 0);
    run_instructions(3L * LOOP);
    syscalls_elsewhere = syscalls_in_reads(shared_set, reads);
    row_elsewhere = first_row(shared_set);
    perf_set_close(own);
}

TEST(another_thread_falls_back_to_the_syscall) {
    allow_register_reads();
    struct target *other = spawn_thread(NULL);
    shared_set = open_started(ONE, BY_REGISTERS);
    run_instructions(LOOP);
    run_on(other, read_shared_set, CALLS);
    assert_true(syscalls_elsewhere >= CALLS);
    assert_near(row_elsewhere.value, LOOP, 0.001);
    assert_int_equal(syscalls_in_reads(shared_set, CALLS), 0);
}

static void assert_reads_by_syscall(struct perf_set *set) {
    run_instructions(LOOP);
    assert_near(first_row(set).value, LOOP, 0.001);
    assert_int_equal(syscalls_in_reads(set, CALLS), CALLS);
}

TEST(by_default_a_read_is_a_syscall) {
    allow_register_reads();
    assert_reads_by_syscall(open_started(ONE, THREAD()));
    assert_reads_by_syscall(
        open_started(ONE, THREAD(.flags = PERF_SET_REGISTER_READS | PERF_SET_SYSCALL_READS)));
}

/* The thread never sleeps, so the kernel has no occasion to tell it. */
TEST(by_default_a_read_survives_the_withdrawal_of_access) {
    require(NEEDS_EXACT_PMU);
    allow_register_reads();
    struct perf_set *set = open_started(ONE, THREAD());
    first_row(set);
    set_kernel_setting("perf_user_access", 0);
    assert_int_equal(first_row(set).state, PERF_SET_STATE_EXACT);
}

TEST(a_group_with_a_software_event_uses_the_syscall) {
    allow_register_reads();
    assert_reads_by_syscall(open_started("{" ONE ",page-faults}", BY_REGISTERS));
}

TEST(a_stopped_set_uses_the_syscall_and_stands_still) {
    allow_register_reads();
    struct perf_set *set = open_set(ONE, BY_REGISTERS);
    assert_int_equal(first_row(set).state, PERF_SET_STATE_NOT_COUNTED);
    start(set);
    run_instructions(LOOP);
    stop(set);
    assert_reads_by_syscall(set);
    start(set);
    assert_int_equal(syscalls_in_reads(set, CALLS), 0);
}

TEST(reads_follow_the_kernels_setting) {
    require(NEEDS_EXACT_PMU);
    set_kernel_setting("perf_user_access", 0);
    struct perf_set *set = open_started(ONE, BY_REGISTERS);
    assert_reads_by_syscall(set);
    /* The kernel tells a thread of the change when it next schedules it. */
    for (int allowed = 1; allowed >= 0; allowed--) {
        set_kernel_setting("perf_user_access", allowed);
        usleep(1000);
        assert_int_equal(syscalls_in_reads(set, CALLS), allowed ? 0 : CALLS);
    }
}

static void read_as_a_user(void *unused) {
    (void)unused;
    if (geteuid() == 0) {
        become_user(NOBODY);
    }
    assert_int_equal(syscalls_in_reads(open_started("instructions", BY_REGISTERS), CALLS), 0);
}

TEST(an_ordinary_user_needs_no_syscall_either) {
    allow_register_reads();
    require(NEEDS_UNPRIVILEGED);
    run_in_child(read_as_a_user, NULL);
}
