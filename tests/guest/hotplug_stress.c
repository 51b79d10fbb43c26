/* SPDX-License-Identifier: MIT */
/* Many offline and online cycles, while other threads read and open sets. */
#include "support.h"

enum { CYCLES = 200, MOST_ROWS = 64 };

/* Each ends with page-faults. */
#define LONE "cpu-clock,page-faults"
#define GROUP "{cpu-clock,page-faults}"

static struct perf_set *sets[4];
static const char *cgroup;
static atomic_bool done;
static atomic_long reads;
static atomic_long opens;

static void must_succeed(int result, const struct perfattach_error *error) {
    if (result < 0) {
        print_error("%s\n", error->message);
    }
    must(result >= 0);
}

/* Rows keep their places, as every CPU was online at the open. */
static void check_rows(struct perf_set *set, struct perf_set_count last[MOST_ROWS]) {
    struct perf_set_count rows[MOST_ROWS];
    struct perfattach_error error;
    const int count = perf_set_group_read_per_cpu(set, PERF_SET_ALL_GROUPS, INTO(rows), &error);
    must_succeed(count, &error);
    must(count == 2 * usable_cpu_count());
    for (int i = 0; i < count; i++) {
        must(rows[i].raw >= last[i].raw && rows[i].enabled_ns >= last[i].enabled_ns);
        /* A count that was carried over twice would soon be above the time that it took. */
        must(rows[i].event != 0 || rows[i].raw <= rows[i].enabled_ns + 1000000000);
        last[i] = rows[i];
    }
}

static void *keep_reading(void *unused) {
    struct perf_set_count last[LENGTH(sets)][MOST_ROWS] = {0};
    for (; !done; reads++) {
        for (size_t i = 0; i < LENGTH(sets); i++) {
            check_rows(sets[i], last[i]);
        }
        usleep(10000);
    }
    return unused;
}

static void *keep_opening(void *unused) {
    for (; !done; opens++) {
        struct perf_set *set = NULL;
        struct perf_set_count rows[2];
        struct perfattach_error error;
        const struct perf_set_opts *opts = opens % 4 < 2 ? SYSTEM() : CGROUP(.cgroup = cgroup);
        must_succeed(perf_set_open(opens % 2 ? LONE : GROUP, opts, &set, &error), &error);
        must_succeed(perf_set_start(set, &error), &error);
        must_succeed(perf_set_group_read(set, PERF_SET_ALL_GROUPS, INTO(rows), &error), &error);
        perf_set_close(set);
        must_succeed(perf_set_refresh(sets[opens % LENGTH(sets)], &error), &error);
        usleep(10000);
    }
    return unused;
}

TEST(two_hundred_cycles_lower_no_total_and_leak_nothing) {
    const int cpu = spare_cpu();
    cgroup = make_cgroup(NULL);
    struct target *worker = spawn_process(NULL);
    move_to_cgroup(cgroup, id_of(worker));
    sets[0] = open_started(LONE, SYSTEM(.flags = PERF_SET_WATCH_CPUS));
    sets[1] = open_started(GROUP, SYSTEM());
    sets[2] = open_started(LONE, CGROUP(.cgroup = cgroup));
    sets[3] = open_started(GROUP, CGROUP(.cgroup = cgroup));
    touch_pages_on(worker, cpu);
    const int fds = count_fds();

    unpin();
    pthread_t reader;
    pthread_t opener;
    assert_int_equal(pthread_create(&reader, NULL, keep_reading, NULL), 0);
    assert_int_equal(pthread_create(&opener, NULL, keep_opening, NULL), 0);
    for (int cycle = 0; cycle < CYCLES; cycle++) {
        cycle_cpu(cpu);
    }
    done = true;
    pthread_join(reader, NULL);
    pthread_join(opener, NULL);
    print_message("%ld rounds of reads, %ld opens\n", (long)reads, (long)opens);
    assert_true(reads >= CYCLES / 10 && opens >= CYCLES / 10);

    pin_to_cpu(0);
    for (size_t i = 0; i < LENGTH(sets); i++) {
        refresh(sets[i]);
        const struct perf_set_count before = total_on_cpu(sets[i], 1, cpu);
        assert_true(before.raw >= PAGES && (before.flags & PERF_SET_COUNT_PARTIAL));
        touch_pages_on(worker, cpu);
        assert_faults(total_on_cpu(sets[i], 1, cpu).raw - before.raw, PAGES);
    }
    /* The watcher holds one more while it looks. */
    wait_until(count_fds() == fds);
}
