/* SPDX-License-Identifier: MIT */
/* Reads allocate nothing. */
#include "support/allocator.h"
#include "support/streams.h"

#include <glob.h>

static const char events[] = "{task-clock,page-faults},minor-faults," UNSUPPORTED_EVENT;

static int count_awake_threads(void) {
    glob_t stats;
    assert_int_equal(glob("/proc/self/task/*/stat", 0, NULL, &stats), 0);
    int awake = 0;
    for (size_t i = 0; i < stats.gl_pathc; i++) {
        awake += !strstr(read_file(stats.gl_pathv[i]), ") S ");
    }
    globfree(&stats);
    return awake;
}

/* A sanitizer allocates on a new thread when it first gets a CPU, which may be after the open. */
static long allocations_once_threads_have_started(void) {
    wait_until(count_awake_threads() == 1);
    return allocations;
}

static void read_every_way(struct perf_set *set) {
    static struct perf_set_count rows[4 * CPU_SETSIZE];
    assert_ok(perf_set_group_read(set, PERF_SET_ALL_GROUPS, INTO(rows), &failure));
    assert_ok(perf_set_group_read_per_cpu(set, PERF_SET_ALL_GROUPS, INTO(rows), &failure));
    assert_ok(perf_set_group_delta(set, PERF_SET_ALL_GROUPS, INTO(rows), &failure));
    assert_ok(perf_set_group_delta_per_cpu(set, PERF_SET_ALL_GROUPS, INTO(rows), &failure));
}

TEST(reads_allocate_nothing_even_when_they_look_for_changes) {
    const long at_start = allocations;
    struct perf_set *sets[5];
    size_t count = 0;
    const uint32_t flags = PERF_SET_BEST_EFFORT;
    sets[count++] = open_started(events, THREAD(.flags = flags));
    sets[count++] = open_started(events, THREAD(.flags = flags | PERF_SET_PER_CPU));
    sets[count++] = open_started(events, PROCESS(.flags = flags));
    if (machine_has(NEEDS_CGROUPS)) {
        sets[count++] = open_started(events, CGROUP(.flags = flags, .cgroup = make_cgroup(NULL)));
    }
    if (machine_has(NEEDS_ROOT)) {
        sets[count++] = open_started(events, SYSTEM(.flags = flags));
    }
    const long after_open = allocations_once_threads_have_started();
    assert_true(after_open > at_start);

    /* Long enough for the look that reads take twice a second. */
    for (int round = 0; round < 7; round++) {
        usleep(round ? 100000 : 0);
        for (size_t i = 0; i < count; i++) {
            read_every_way(sets[i]);
        }
    }
    assert_int_equal(allocations, after_open);
}

TEST(a_threads_later_regions_allocate_nothing) {
    require(NEEDS_COUNTING);
    const struct perfattach_measurer_opts opts = {sizeof opts, PERF_SET_BEST_EFFORT};
    struct perfattach_measurer *measurer = NULL;
    assert_ok(perfattach_measurer_open(events, &opts, &measurer, &failure));
    struct perf_set_count rows[4] = {0};
    const long after_open = allocations;
    assert_ok(perfattach_measurer_begin(measurer, INTO(rows), &failure));
    assert_ok(perfattach_measurer_end(measurer, INTO(rows), &failure));
    assert_int_equal(allocations, after_open);
    perfattach_measurer_close(measurer);
}

TEST(reads_of_a_stream_allocate_nothing_even_after_losses) {
    struct stream *stream = start_stream("page-faults,minor-faults", THREAD(),
                                         STREAM(.delay_ms = 3, .buffer_bytes = 1 << 14));
    const long after_open = allocations_once_threads_have_started();
    while (stream->of_kind[PERFATTACH_RECORD_SAMPLE] < PAGES) {
        /* Before Linux 6.0, asking for a loss starts a thread. */
        touch_pages(machine_has(NEEDS_LINUX_5_15) ? 500 : 10);
        while (read_more(stream, 5) > 0) {
        }
    }
    assert_int_equal(allocations, after_open);
}

static atomic_long allocated_by_labels;

static void change_labels(long id) {
    const long before = allocations;
    for (int i = 0; i < 100000; i++) {
        must(perfattach_labels_apply(i % 2 * id, NULL, NULL) == 0);
    }
    allocated_by_labels = allocations - before;
}

TEST(labels_change_with_no_allocation_even_on_a_new_thread) {
    const struct perfattach_label label = {"key", "value"};
    uint64_t id = 0;
    assert_ok(perfattach_labels_open(&label, 1, sizeof label, &id, &failure));
    allocated_by_labels = -1;
    run_on(spawn_thread(NULL), change_labels, (long)id);
    assert_int_equal(allocated_by_labels, 0);
    perfattach_labels_close(id);
}
