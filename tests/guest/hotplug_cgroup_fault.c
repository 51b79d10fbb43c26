/* SPDX-License-Identifier: MIT */
/* Another program makes a CPU stop counting cgroups, as src/set/liveness_event.hpp describes. */
#include "support.h"

#include <sys/syscall.h>

/* Emulated CPUs take turns, so the open seldom falls within the start of one. */
enum { MOST_CYCLES = 300 };

static int cpu;
static int root_cgroup;
static const char *cgroup;
static struct target *worker;
static uint32_t bare_type;

static int open_bare(int folder, uint64_t config) {
    struct perf_event_attr attr = {bare_type, sizeof attr, config};
    return (int)syscall(SYS_perf_event_open, &attr, folder, cpu, -1, PERF_FLAG_PID_CGROUP);
}

static uint64_t read_bare(int event) {
    uint64_t value = 0;
    must(read(event, &value, sizeof value) == sizeof value);
    return value;
}

/* PERF_COUNT_SW_CPU_CLOCK and PERF_COUNT_HW_CPU_CYCLES are both 0. */
static void *open_as_soon_as_possible(void *event) {
    while ((*(int *)event = open_bare(root_cgroup, 0)) < 0) {
        must(errno == ENODEV);
    }
    return NULL;
}

/* An event that the CPU took before it ran, and never installed. Closing it does the harm. */
static int catch_uninstalled_event(void) {
    for (int cycle = 0; cycle < MOST_CYCLES; cycle++) {
        int event = -1;
        pthread_t opener;
        take_offline(cpu);
        assert_int_equal(pthread_create(&opener, NULL, open_as_soon_as_possible, &event), 0);
        bring_online(cpu);
        pthread_join(opener, NULL);
        touch_pages_on(worker, cpu);
        if (read_bare(event) == 0) {
            return event;
        }
        close(event);
    }
    print_message("missing: a kernel whose CPUs take events before they run\n");
    skip();
    return -1;
}

static void prepare(uint32_t type) {
    bare_type = type;
    cpu = spare_cpu();
    pin_to_cpu(0);
    cgroup = make_cgroup(NULL);
    root_cgroup = close_later(open(cgroup_mount(), O_RDONLY));
    worker = spawn_in(cgroup);
}

static struct perf_set_count delta_of_work(struct perf_set *set) {
    struct perf_set_count row;
    touch_pages_on(worker, cpu);
    refresh(set);
    assert_ok(perf_set_group_delta(set, 0, &row, 1, sizeof row, &failure));
    return row;
}

static void assert_counts_work(struct perf_set *set) {
    const struct perf_set_count row = delta_of_work(set);
    assert_int_equal(row.flags, 0);
    assert_faults(row.value, PAGES);
}

static void close_event(void *event) {
    close(*(int *)event);
}

TEST(an_open_set_flags_the_gap_and_counts_again) {
    prepare(PERF_TYPE_SOFTWARE);
    static int events[3];
    for (size_t i = 0; i < LENGTH(events); i++) {
        events[i] = catch_uninstalled_event();
        defer(close_event, &events[i]);
    }
    struct perf_set *set = open_started("page-faults", CGROUP(.cgroup = cgroup));
    assert_counts_work(set);
    for (size_t i = 0; i < LENGTH(events); i++) {
        undo_now(&events[i]);
        const struct perf_set_count row = delta_of_work(set);
        if ((row.flags & PERF_SET_COUNT_PARTIAL) == 0) {
            assert_faults(row.value, PAGES);
        }
        assert_counts_work(set);
    }
}

TEST(a_later_set_counts_what_a_bare_event_may_not) {
    prepare(PERF_TYPE_SOFTWARE);
    close(catch_uninstalled_event());
    const int bare = open_bare(close_later(open(cgroup, O_RDONLY)), PERF_COUNT_SW_PAGE_FAULTS);
    touch_pages_on(worker, cpu);
    print_message("a bare event counted %d of %d faults\n", (int)read_bare(bare), PAGES);
    close(bare);
    assert_counts_work(open_started("page-faults", CGROUP(.cgroup = cgroup)));
}

TEST(hardware_events_count_or_are_flagged) {
    require(NEEDS_PMU);
    prepare(PERF_TYPE_HARDWARE);
    close(catch_uninstalled_event());
    struct perf_set *set = open_started("cycles", CGROUP(.cgroup = cgroup));
    touch_pages_on(worker, cpu);
    const struct perf_set_count row = total_on_cpu(set, 0, cpu);
    assert_true(row.raw > PAGES || (total_of(set, 0).flags & PERF_SET_COUNT_STARVED));
}
