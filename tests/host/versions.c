/* SPDX-License-Identifier: MIT */
/* Hosts that were built against older and newer headers, whose structs are shorter and longer. */
#include "lives.h"

enum { MOST_ROWS = 256, LARGEST = 1024, UNTOUCHED = 0xa5 };

static struct perf_set *set;
static struct perfattach_meter *meter;
static struct perfattach_snapshot *snapshot;
static struct perfattach_profiler *profiler;
static struct perfattach_profile *profile;
static struct perfattach_catalog *catalog;

static int check_rows(int count, const unsigned char *usual, const unsigned char *other,
                      size_t size, size_t other_size) {
    /* A call for one struct gives 0. */
    const size_t rows = count > 0 ? count : 1;
    for (size_t row = 0; row < rows; row++) {
        for (size_t i = 0; i < other_size; i++) {
            assert_int_equal(other[(row * other_size) + i], i < size ? usual[(row * size) + i] : 0);
        }
    }
    return other[rows * other_size];
}

/* The call is written with `out` and `size`. Other sizes must give the same bytes, and no more. */
#define assert_any_size(type, call)                                                                \
    for (int change = -8; change <= 16; change += 24) {                                            \
        static _Alignas(8) unsigned char usual[MOST_ROWS * LARGEST], other[MOST_ROWS * LARGEST];   \
        memset(other, UNTOUCHED, sizeof other);                                                    \
        void *out = usual;                                                                         \
        size_t size = sizeof(struct type);                                                         \
        const int count = assert_ok(call);                                                         \
        out = other;                                                                               \
        size += size > 8 || change > 0 ? change : 0;                                               \
        assert_int_equal(assert_ok(call), count);                                                  \
        assert_int_equal(check_rows(count, usual, other, sizeof(struct type), size), UNTOUCHED);   \
    }
#define ONE out, size, &failure
#define MANY out, MOST_ROWS, size, &failure

TEST(results_of_a_set_and_of_the_catalog) {
    set = open_set("{faults,task-clock},minor-faults",
                   THREAD(.flags = PERF_SET_PER_CPU, .cpus = text("%d", usable_cpu(0))));
    count_pages(set, PAGES);
    assert_any_size(perf_set_count, perf_set_group_read(set, PERF_SET_ALL_GROUPS, MANY));
    assert_any_size(perf_set_count, perf_set_group_read_per_cpu(set, 0, MANY));
    assert_any_size(perf_set_info, perf_set_get_info(set, ONE));
    assert_any_size(perf_set_event, perf_set_get_events(set, MANY));
    assert_any_size(perf_set_group, perf_set_get_groups(set, MANY));
    assert_any_size(perf_set_cpu, perf_set_get_cpus(set, MANY));

    const struct perfattach_catalog_opts opts = {sizeof opts, .kinds = PERFATTACH_EVENT_SOFTWARE};
    assert_ok(perfattach_catalog_open(&opts, &catalog, &failure));
    assert_any_size(perfattach_catalog_entry, perfattach_catalog_get_entries(catalog, MANY));
    perfattach_catalog_close(catalog);
}

TEST(results_of_a_meter) {
    const char *root = make_cgroup(NULL);
    struct target *member = spawn_in(make_cgroup(root));
    meter = start_meter("faults,cs", METER_OPTS(.root = root));
    run_on(member, touch_pages, PAGES);
    assert_ok(perfattach_meter_stop(meter, &failure));
    snapshot = read_cgroups(meter, 0)->snapshot;
    assert_any_size(perfattach_meter_info, perfattach_meter_get_info(meter, ONE));
    assert_any_size(perf_set_event, perfattach_meter_get_events(meter, MANY));
    assert_any_size(perf_set_count,
                    perfattach_meter_read_totals(meter, 0, out, MOST_ROWS, size, NULL, &failure));
    assert_any_size(perfattach_snapshot_info, perfattach_snapshot_get_info(snapshot, ONE));
    assert_any_size(perfattach_cgroup, perfattach_snapshot_get_cgroups(snapshot, MANY));
    assert_any_size(perf_set_count, perfattach_snapshot_get_counts(snapshot, MANY));
}

TEST(results_of_a_profiler) {
    use_source(PERFATTACH_SOURCE_RING);
    struct worker *worker = start_worker(WORKER);
    profiler = watch_faults(worker->pid, 0);
    assert_ok(perfattach_profiler_label_namespace(profiler, mount_namespace_of(worker->pid), "key",
                                                  "value", &failure));
    ask(worker, "touch %d", TOUCHES);
    assert_ok(perfattach_profiler_stop(profiler, &failure));
    profile = take(profiler)->handle;
    assert_any_size(perfattach_profiler_info, perfattach_profiler_get_info(profiler, ONE));
    assert_any_size(perfattach_profile_info, perfattach_profile_get_info(profile, ONE));
    assert_any_size(perfattach_stack, perfattach_profile_get_stacks(profile, MANY));
    assert_any_size(perfattach_frame, perfattach_profile_get_frames(profile, 0, MANY));
    assert_any_size(perfattach_label, perfattach_profile_get_labels(profile, 0, MANY));
}

TEST(options_of_a_meter) {
    require(NEEDS_BPF);
    struct {
        struct perfattach_meter_opts known;
        uint64_t later;
    } newer = {{.size = sizeof newer}};
    assert_ok(try_meter("faults", &newer.known));
    newer.later = 1;
    assert_refused(try_meter("faults", &newer.known), INVALID_ARGUMENT);
    /* What lies beyond an older struct is not looked at. */
    newer.known = (struct perfattach_meter_opts){.size = 16, .method = 99};
    assert_ok(try_meter("faults", &newer.known));
}
