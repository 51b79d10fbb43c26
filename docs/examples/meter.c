// SPDX-License-Identifier: MIT
// Prints the CPU time of each cgroup that runs within a tenth of a second.
// cc meter.c $(pkg-config --cflags --libs perfattach)
#include <perfattach/perfattach.h>

#include <inttypes.h>
#include <stdio.h>
#include <unistd.h>

enum { MOST = 4096 };
// With room for the overflow.
static struct perfattach_cgroup cgroups[MOST + 1];
static struct perf_set_count counts[MOST + 1];

int main(void) {
    struct perfattach_meter_opts opts = {.size = sizeof opts, .root = "/", .max_cgroups = MOST};
    struct perfattach_meter *meter = NULL;
    struct perfattach_snapshot *snapshot = NULL;
    struct perfattach_error error;
    int count = -1;

    if (perfattach_meter_open("cpu-clock", &opts, &meter, &error) == 0 &&
        perfattach_snapshot_open(&snapshot, &error) == 0 &&
        perfattach_meter_start(meter, &error) == 0) {
        usleep(100000);
        if (perfattach_meter_read_cgroups(meter, 0, snapshot, &error) >= 0 &&
            perfattach_snapshot_get_cgroups(snapshot, cgroups, MOST + 1, sizeof *cgroups, &error) >=
                0) {
            count =
                perfattach_snapshot_get_counts(snapshot, counts, MOST + 1, sizeof *counts, &error);
        }
    }
    for (int i = 0; i < count; i++) {
        if (counts[i].state == PERF_SET_STATE_EXACT) {
            printf("%" PRIu64 " ns in %s\n", counts[i].value, cgroups[i].path);
        }
    }
    if (count < 0) {
        (void)fprintf(stderr, "%s\n", error.message);
    }
    perfattach_snapshot_close(snapshot);
    perfattach_meter_close(meter);
    return count < 0;
}
