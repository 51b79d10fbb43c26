// SPDX-License-Identifier: MIT
// cc count.c $(pkg-config --cflags --libs perfattach)
#include <perfattach/perfattach.h>

#include <inttypes.h>
#include <stdio.h>

static volatile char pages[1000][4096];

int main(void) {
    struct perf_set_opts opts = {.size = sizeof opts, .scope = PERF_SET_SCOPE_THREAD};
    struct perf_set *set = NULL;
    struct perf_set_count counts[2];
    struct perfattach_error error;

    if (perf_set_open("{task-clock,page-faults}", &opts, &set, &error) < 0 ||
        perf_set_start(set, &error) < 0) {
        goto failed;
    }
    for (int i = 0; i < 1000; i++) {
        pages[i][0] = 1;
    }
    if (perf_set_group_read(set, 0, counts, 2, sizeof counts[0], &error) < 0) {
        goto failed;
    }
    printf("%" PRIu64 " ns, %" PRIu64 " page faults\n", counts[0].value, counts[1].value);
    perf_set_close(set);
    return 0;

failed:
    (void)fprintf(stderr, "%s\n", error.message);
    perf_set_close(set);
    return 1;
}
