/* SPDX-License-Identifier: MIT */
/* Profiles two kinds of request in this process, and prints the stacks with their labels. */
#include <perfattach/perfattach.h>

#include <stdio.h>
#include <stdlib.h>
#include <time.h>

static struct perfattach_error error;

static int check(int result) {
    if (result < 0) {
        (void)fprintf(stderr, "%s\n", error.message);
        exit(1);
    }
    return result;
}

static void serve(const char *endpoint, int milliseconds) {
    const struct perfattach_label label = {"endpoint", endpoint};
    uint64_t labels = 0;
    uint64_t previous = 0;
    check(perfattach_labels_open(&label, 1, sizeof label, &labels, &error));
    check(perfattach_labels_apply(labels, &previous, &error));
    for (const clock_t began = clock(); clock() - began < CLOCKS_PER_SEC / 1000 * milliseconds;) {
        for (volatile int i = 0; i < 100000; i = i + 1) {
        }
    }
    check(perfattach_labels_apply(previous, NULL, &error));
    perfattach_labels_close(labels);
}

int main(void) {
    const struct perfattach_profiler_opts opts = {
        .size = sizeof opts, .scope = PERFATTACH_PROFILER_SCOPE_PROCESS, .sample_hz = 499};
    struct perfattach_profiler *profiler = NULL;
    struct perfattach_profile *profile = NULL;
    check(perfattach_profiler_open(&opts, &profiler, &error));
    check(perfattach_profiler_start(profiler, &error));
    serve("/cart", 140);
    serve("/search", 60);
    check(perfattach_profiler_take(profiler, &profile, &error));
    check(perfattach_profile_write(profile, PERFATTACH_FORMAT_JSON, 1, &error));
    perfattach_profile_close(profile);
    perfattach_profiler_close(profiler);
    return 0;
}
