/* SPDX-License-Identifier: MIT */
#include "meters.h"

#include <stdlib.h>
#include <string.h>

static void close_meter(void *meter) {
    perfattach_meter_close(meter);
}

struct perfattach_meter *open_meter(const char *events, const struct perfattach_meter_opts *opts) {
    require(opts && opts->method == PERFATTACH_METER_METHOD_EVENTS ? NEEDS_ROOT : NEEDS_OWN_BPF);
    struct perfattach_meter *meter = NULL;
    assert_ok(perfattach_meter_open(events, opts, &meter, &failure));
    defer(close_meter, meter);
    return meter;
}

struct perfattach_meter *start_meter(const char *events, const struct perfattach_meter_opts *opts) {
    struct perfattach_meter *meter = open_meter(events, opts);
    assert_ok(perfattach_meter_start(meter, &failure));
    return meter;
}

int try_meter(const char *events, const struct perfattach_meter_opts *opts) {
    struct perfattach_meter *meter = NULL;
    const int result = perfattach_meter_open(events, opts, &meter, &failure);
    must((result == 0) == (meter != NULL));
    perfattach_meter_close(meter);
    return result;
}

struct perfattach_meter_info meter_info(struct perfattach_meter *meter) {
    struct perfattach_meter_info info;
    assert_ok(perfattach_meter_get_info(meter, &info, sizeof info, &failure));
    return info;
}

struct perf_set_count meter_total(struct perfattach_meter *meter, uint32_t flags, uint32_t event) {
    struct perf_set_count rows[PERFATTACH_METER_MAX_EVENTS];
    const int count =
        assert_ok(perfattach_meter_read_totals(meter, flags, INTO(rows), NULL, &failure));
    assert_in_range(event, 0, count - 1);
    return rows[event];
}

static void free_reading(void *object) {
    struct reading *reading = object;
    perfattach_snapshot_close(reading->snapshot);
    free(reading->cgroups);
    free(reading->counts);
    free(reading);
}

struct reading *read_cgroups(struct perfattach_meter *meter, uint32_t flags) {
    struct reading *reading = calloc(1, sizeof *reading);
    defer(free_reading, reading);
    assert_ok(perfattach_snapshot_open(&reading->snapshot, &failure));
    struct perfattach_snapshot *snapshot = reading->snapshot;
    const size_t cgroups =
        assert_ok(perfattach_meter_read_cgroups(meter, flags, snapshot, &failure));
    assert_ok(
        perfattach_snapshot_get_info(snapshot, &reading->info, sizeof reading->info, &failure));
    assert_int_equal(reading->info.cgroups, cgroups);

    const size_t counts = cgroups * reading->info.rows;
    reading->cgroups = calloc(cgroups + 1, sizeof *reading->cgroups);
    reading->counts = calloc(counts + 1, sizeof *reading->counts);
    assert_int_equal(perfattach_snapshot_get_cgroups(snapshot, reading->cgroups, cgroups,
                                                     sizeof *reading->cgroups, NULL),
                     cgroups);
    assert_int_equal(perfattach_snapshot_get_counts(snapshot, reading->counts, counts,
                                                    sizeof *reading->counts, NULL),
                     counts);
    return reading;
}

const struct perfattach_cgroup *find_cgroup(const struct reading *reading, const char *folder) {
    const char *path = folder ? cgroup_path(folder) : "";
    for (uint32_t i = 0; i < reading->info.cgroups; i++) {
        if (strcmp(reading->cgroups[i].path, path) == 0) {
            return &reading->cgroups[i];
        }
    }
    return NULL;
}

const struct perf_set_count *counts_of(const struct reading *reading, const char *folder) {
    const struct perfattach_cgroup *cgroup = find_cgroup(reading, folder);
    if (!cgroup) {
        fail_with("the snapshot lacks %s", folder ? folder : "the overflow");
    }
    const struct perf_set_count *counts =
        &reading->counts[(cgroup - reading->cgroups) * reading->info.rows];
    for (uint32_t row = 0; row < reading->info.rows && !machine_has(NEEDS_GUEST); row++) {
        if (counts[row].flags & PERF_SET_COUNT_MIXED) {
            print_message("missing: a kernel that traces every context switch\n");
            skip();
        }
    }
    return counts;
}
