/* SPDX-License-Identifier: MIT */
/* The rows that reads give, and the syscalls that they cost. */
#include "support/support.h"

#include <linux/perf_event.h>
#include <sys/ioctl.h>

static const char two_groups[] = "{task-clock,page-faults},minor-faults";

static uint64_t fault_delta(struct perf_set *set, uint32_t group) {
    struct perf_set_count rows[3];
    const int count = assert_ok(perf_set_group_delta(set, group, INTO(rows), &failure));
    assert_int_equal(rows[count - 1].state, PERF_SET_STATE_EXACT);
    assert_int_equal(rows[count - 1].value, rows[count - 1].raw);
    return rows[count - 1].value;
}

TEST(a_group_read_gives_that_groups_rows) {
    struct perf_set *set = open_set(two_groups, THREAD());
    count_pages(set, PAGES);
    struct perf_set_count rows[2];
    assert_int_equal(assert_ok(perf_set_group_read(set, 0, INTO(rows), &failure)), 2);
    assert_int_equal(rows[0].event, 0);
    assert_int_equal(rows[1].event, 1);
    assert_int_equal(rows[0].enabled_ns, rows[1].enabled_ns);
    assert_int_equal(assert_ok(perf_set_group_read(set, 1, INTO(rows), &failure)), 1);
    assert_int_equal(rows[0].event, 2);
    assert_int_equal(rows[0].cpu, -1);
    assert_faults(rows[0].value, PAGES);
}

TEST(a_delta_is_the_interval_since_the_last_one) {
    struct perf_set *set = open_started(two_groups, THREAD());
    touch_pages(3L * PAGES);
    assert_faults(fault_delta(set, PERF_SET_ALL_GROUPS), 3L * PAGES);
    touch_pages(PAGES);
    assert_faults(exact_total(set, 2), 4L * PAGES);
    assert_faults(fault_delta(set, PERF_SET_ALL_GROUPS), PAGES);
}

TEST(the_times_of_deltas_add_up_to_the_total) {
    struct perf_set *set = open_set("page-faults", THREAD());
    uint64_t enabled_ns = 0;
    for (int i = 0; i < 3; i++) {
        struct perf_set_count rows[1];
        count_pages(set, 10);
        assert_ok(perf_set_group_delta(set, 0, INTO(rows), &failure));
        assert_int_equal(rows[0].running_ns, rows[0].enabled_ns);
        enabled_ns += rows[0].enabled_ns;
    }
    assert_int_equal(enabled_ns, total_of(set, 0).enabled_ns);
}

TEST(each_group_has_its_own_interval) {
    struct perf_set *set = open_started(two_groups, THREAD());
    touch_pages(PAGES);
    assert_faults(fault_delta(set, 0), PAGES);
    touch_pages(PAGES);
    assert_faults(fault_delta(set, 1), 2L * PAGES);
    assert_faults(fault_delta(set, 0), PAGES);
}

TEST(an_interval_in_which_nothing_ran_is_not_counted) {
    struct perf_set *set = open_set("page-faults", THREAD());
    count_pages(set, PAGES);
    assert_faults(fault_delta(set, 0), PAGES);
    struct perf_set_count rows[1];
    assert_ok(perf_set_group_delta(set, 0, INTO(rows), &failure));
    assert_int_equal(rows[0].state, PERF_SET_STATE_NOT_COUNTED);
}

TEST(a_failed_delta_does_not_end_the_interval) {
    struct perf_set *set = open_set(two_groups, THREAD());
    count_pages(set, PAGES);
    struct perf_set_count rows[2];
    assert_refused(perf_set_group_delta(set, PERF_SET_ALL_GROUPS, INTO(rows), &failure), CAPACITY);
    assert_faults(fault_delta(set, 0), PAGES);
}

TEST(reset_restarts_the_interval) {
    struct perf_set *set = open_started("page-faults", THREAD());
    touch_pages(PAGES);
    assert_faults(fault_delta(set, 0), PAGES);
    touch_pages(3L * PAGES);
    assert_ok(perf_set_reset(set, &failure));
    touch_pages(PAGES);
    assert_faults(fault_delta(set, 0), PAGES);
}

TEST(a_per_cpu_delta_ends_the_same_interval) {
    pin_to_cpu(usable_cpu(0));
    struct perf_set *set = open_started("page-faults", THREAD(.cpus = text("%d", usable_cpu(0))));
    touch_pages(PAGES);
    assert_faults(fault_delta(set, 0), PAGES);
    touch_pages(3L * PAGES);
    struct perf_set_count rows[1];
    assert_int_equal(assert_ok(perf_set_group_delta_per_cpu(set, 0, INTO(rows), &failure)), 1);
    assert_int_equal(rows[0].cpu, usable_cpu(0));
    assert_faults(rows[0].value, 3L * PAGES);
    touch_pages(PAGES);
    assert_faults(fault_delta(set, 0), PAGES);
}

TEST(per_cpu_rows_go_by_group_then_cpu_then_event) {
    static struct perf_set_count rows[3 * CPU_SETSIZE];
    static struct perf_set_cpu cpus[CPU_SETSIZE];
    struct perf_set *set = open_started(two_groups, SYSTEM());
    const int cpu_count = assert_ok(perf_set_get_cpus(set, INTO(cpus), &failure));
    const int row_count =
        assert_ok(perf_set_group_read_per_cpu(set, PERF_SET_ALL_GROUPS, INTO(rows), &failure));
    assert_int_equal(row_count, 3 * cpu_count);
    assert_int_equal(row_count, info_of(set).per_cpu_rows);
    for (int i = 0; i < row_count; i++) {
        const bool in_first_group = i < 2 * cpu_count;
        assert_int_equal(rows[i].event, in_first_group ? i % 2 : 2);
        assert_int_equal(rows[i].cpu, cpus[in_first_group ? i / 2 : i - (2 * cpu_count)].cpu);
    }
}

TEST(a_total_is_the_sum_of_its_cpus) {
    static struct perf_set_count rows[CPU_SETSIZE];
    struct perf_set *set = open_set("cpu-clock", SYSTEM());
    count_pages(set, 10);
    struct perf_set_count sum = {0};
    for (int i = assert_ok(perf_set_group_read_per_cpu(set, 0, INTO(rows), &failure)); i-- > 0;) {
        sum.value += rows[i].value;
        sum.enabled_ns += rows[i].enabled_ns;
    }
    assert_int_equal(exact_total(set, 0), sum.value);
    assert_int_equal(total_of(set, 0).enabled_ns, sum.enabled_ns);
}

TEST(a_group_that_is_not_kept_by_cpu_has_one_row_per_event) {
    struct perf_set *set = open_set(two_groups, THREAD());
    count_pages(set, PAGES);
    assert_int_equal(info_of(set).per_cpu_rows, 3);
    assert_faults(total_on_cpu(set, 1, -1).value, PAGES);
}

TEST(a_group_of_which_nothing_opened_has_one_row_per_event) {
    struct perf_set *set =
        open_started(UNSUPPORTED_EVENT ",cpu-clock", SYSTEM(.flags = PERF_SET_BEST_EFFORT));
    assert_int_equal(info_of(set).per_cpu_rows, 1 + online_cpu_count());
    assert_int_equal(total_on_cpu(set, 0, -1).state, PERF_SET_STATE_UNSUPPORTED);
}

enum { READS = 20 };

struct counted_reads {
    struct perf_set *set;
    atomic_int current;
    int syscalls[READS];
};

static int read_repeatedly(void *context) {
    struct counted_reads *reads = context;
    struct perf_set_count rows[3];
    int result = 0;
    for (int i = 0; i < READS && result >= 0; i++) {
        reads->current = i;
        result = (i % 2 ? perf_set_group_delta : perf_set_group_read)(
            reads->set, PERF_SET_ALL_GROUPS, INTO(rows), &failure);
    }
    return result;
}

/* Reading the clock is a syscall only where the vDSO cannot do it. */
static int count_syscall(const struct seccomp_data *call, void *context) {
    struct counted_reads *reads = context;
    reads->syscalls[reads->current] += call->nr != SYS_clock_gettime;
    return 0;
}

/* Twice a second, a read makes a few more to look for CPUs. */
static void assert_syscalls_per_read(struct perf_set *set, int expected) {
    struct counted_reads reads = {.set = set};
    const double began = seconds_now();
    assert_ok(intercept(read_repeatedly, count_syscall, &reads));
    const int longer_allowed = 1 + (int)(2 * (seconds_now() - began));
    int longer = 0;
    for (int i = 0; i < READS; i++) {
        assert_true(reads.syscalls[i] >= expected);
        longer += reads.syscalls[i] > expected;
    }
    assert_in_range(longer, 0, longer_allowed);
}

TEST(a_read_makes_one_syscall_per_group_and_cpu) {
    assert_syscalls_per_read(open_started(two_groups, SYSTEM()), 2 * online_cpu_count());
}

TEST(a_read_makes_one_syscall_per_group_and_thread) {
    struct target *process = spawn_process(NULL);
    spawn_thread(process);
    assert_syscalls_per_read(
        open_started(two_groups, PROCESS(.pid = id_of(process), .flags = CHILDREN_IF_NEEDED)),
        2 * 2);
    assert_syscalls_per_read(open_started(two_groups, THREAD()), 2);
}

static struct perf_set *own_set;

static void reset_own_set(__attribute__((unused)) long unused) {
    must(perf_set_reset(own_set, NULL) == 0);
}

/* A thread's reads after its first take a way of their own. A per-CPU read never does. */
static void assert_reads_agree(uint32_t group, uint64_t pages) {
    struct perf_set_count expected[3];
    const int count =
        assert_ok(perf_set_group_read_per_cpu(own_set, group, INTO(expected), &failure));
    assert_faults(expected[count - 1].value, pages);
    for (int repeat = 0; repeat < 3; repeat++) {
        struct perf_set_count rows[3];
        assert_int_equal(assert_ok(perf_set_group_read(own_set, group, INTO(rows), &failure)),
                         count);
        assert_memory_equal(rows, expected, count * sizeof *rows);
    }
}

TEST(repeated_reads_follow_counting_and_resets_by_any_thread) {
    struct target *other = spawn_thread(NULL);
    own_set = open_set(two_groups, THREAD());
    for (uint32_t group = 0; group < 2; group++) {
        count_pages(own_set, PAGES);
        assert_reads_agree(group, PAGES);
        fault_delta(own_set, group);
        count_pages(own_set, PAGES);
        assert_reads_agree(group, 2L * PAGES);
        assert_reads_agree(PERF_SET_ALL_GROUPS, 2L * PAGES);
        run_on(other, reset_own_set, 0);
        assert_int_equal(total_of(own_set, 2).state, PERF_SET_STATE_NOT_COUNTED);
    }
}

static void assert_read_is_refused(void *set) {
    struct perf_set_count rows[2];
    assert_refused(perf_set_group_read(set, 0, INTO(rows), &failure), FORKED);
}

TEST(a_reset_through_a_descriptor_makes_no_count_wrap) {
    own_set = open_set("page-faults", THREAD());
    count_pages(own_set, 2L * PAGES);
    reset_own_set(0);
    count_pages(own_set, PAGES);
    assert_reads_agree(0, PAGES);
    struct perf_set_fd event;
    assert_ok(perf_set_get_fds(own_set, 0, &event, 1, sizeof event, &failure));
    assert_return_code(ioctl(close_later(event.fd), PERF_EVENT_IOC_RESET, 0), errno);
    assert_reads_agree(0, PAGES);
}

/* Opens `own_set`. Returns its event's descriptor, and sets `last` to the last count. */
static int read_repeatedly_and_borrow(uint64_t *last) {
    own_set = open_set("page-faults", THREAD());
    struct perf_set_fd event;
    assert_ok(perf_set_get_fds(own_set, 0, &event, 1, sizeof event, &failure));
    assert_ok(perf_set_start(own_set, &failure));
    struct perf_set_count count[1];
    for (int round = 0; round < 3; round++) {
        touch_pages(PAGES);
        assert_ok(perf_set_group_read(own_set, 0, INTO(count), &failure));
    }
    *last = count->raw;
    assert_true(*last >= 3L * PAGES);
    return close_later(event.fd);
}

TEST(a_reset_through_a_descriptor_takes_back_no_repeated_read) {
    uint64_t before = 0;
    assert_return_code(ioctl(read_repeatedly_and_borrow(&before), PERF_EVENT_IOC_RESET, 0), errno);
    struct perf_set_count count[1];
    for (int round = 0; round < 2; round++) {
        assert_ok(perf_set_group_read(own_set, 0, INTO(count), &failure));
        assert_int_equal(count->raw, before);
    }
}

TEST(a_reset_leaves_nothing_of_the_repeated_reads_before_it) {
    const int event = read_repeatedly_and_borrow(&(uint64_t){0});
    assert_return_code(ioctl(event, PERF_EVENT_IOC_RESET, 0), errno);
    reset_own_set(0);
    struct perf_set_count count[1];
    assert_ok(perf_set_group_read(own_set, 0, INTO(count), &failure));
    assert_true(count->raw < PAGES);
}

TEST(a_repeated_read_still_checks_its_caller_and_its_array) {
    own_set = open_set(two_groups, THREAD());
    count_pages(own_set, PAGES);
    assert_reads_agree(0, PAGES);
    struct perf_set_count too_few[1];
    assert_refused(perf_set_group_read(own_set, 0, INTO(too_few), &failure), CAPACITY);
    run_in_child(assert_read_is_refused, own_set);
}
