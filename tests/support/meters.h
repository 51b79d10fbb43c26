/* SPDX-License-Identifier: MIT */
/* Short ways to call a meter and to look into its snapshots. */
#ifndef TESTS_SUPPORT_METERS_H
#define TESTS_SUPPORT_METERS_H

#include "support.h"

#define METER_OPTS(...)                                                                            \
    (&(struct perfattach_meter_opts){.size = sizeof(struct perfattach_meter_opts), __VA_ARGS__})

/* Defines two tests, in which `method` is one way of telling cgroups apart and then the other. */
#define TEST_EACH_METHOD(name)                                                                     \
    static void name(uint32_t method);                                                             \
    TEST(name##_with_bpf) {                                                                        \
        name(PERFATTACH_METER_METHOD_BPF);                                                         \
    }                                                                                              \
    TEST(name##_with_events) {                                                                     \
        name(PERFATTACH_METER_METHOD_EVENTS);                                                      \
    }                                                                                              \
    static void name(uint32_t method)

/* Meters are closed when the test ends. */
struct perfattach_meter *open_meter(const char *events, const struct perfattach_meter_opts *opts);
struct perfattach_meter *start_meter(const char *events, const struct perfattach_meter_opts *opts);
/* Opens and closes a meter, and gives the result of the open. */
int try_meter(const char *events, const struct perfattach_meter_opts *opts);

struct perfattach_meter_info meter_info(struct perfattach_meter *meter);
struct perf_set_count meter_total(struct perfattach_meter *meter, uint32_t flags, uint32_t event);

/* One read of a meter's cgroups. It lasts until the test ends, or until undo_now() is given it. */
struct reading {
    struct perfattach_snapshot *snapshot;
    struct perfattach_snapshot_info info;
    struct perfattach_cgroup *cgroups;
    struct perf_set_count *counts;
};
struct reading *read_cgroups(struct perfattach_meter *meter, uint32_t flags);

/* The cgroup that has or had this folder, or NULL. */
const struct perfattach_cgroup *find_cgroup(const struct reading *reading, const char *folder);
/* The counts of a cgroup that must be there. The folder NULL stands for the overflow.
 * Outside guests the kernel may leave switches untraced, so mixed counts skip the test there. */
const struct perf_set_count *counts_of(const struct reading *reading, const char *folder);

#endif
