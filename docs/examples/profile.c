// SPDX-License-Identifier: MIT
// cc profile.c $(pkg-config --cflags --libs perfattach) && ./a.out >flame.svg
#include <perfattach/perfattach.h>

#include <stdio.h>
#include <time.h>
#include <unistd.h>

__attribute__((noinline)) static void work(void) {
    while (clock() < CLOCKS_PER_SEC / 2) {
    }
}

int main(void) {
    struct perfattach_profiler_opts opts = {
        .size = sizeof opts, .scope = PERFATTACH_PROFILER_SCOPE_PROCESS, .sample_hz = 99};
    struct perfattach_profiler *profiler = NULL;
    struct perfattach_profile *profile = NULL;
    struct perfattach_error error;

    int failed = perfattach_profiler_open(&opts, &profiler, &error) < 0 ||
                 perfattach_profiler_start(profiler, &error) < 0;
    if (!failed) {
        work();
        failed =
            perfattach_profiler_take(profiler, &profile, &error) < 0 ||
            perfattach_profile_write(profile, PERFATTACH_FORMAT_SVG, STDOUT_FILENO, &error) < 0;
    }
    if (failed) {
        (void)fprintf(stderr, "%s\n", error.message);
    }
    perfattach_profile_close(profile);
    perfattach_profiler_close(profiler);
    return failed;
}
