/* SPDX-License-Identifier: MIT */
/*
 * A small service that profiles itself, for bench_profiler. Its argument is a perfattach_source. It
 * answers each command on standard input with a number.
 */
#include <perfattach/perfattach.h>

#include <fcntl.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

enum { SERVING_THREADS = 2, NUMBERS = 2000 };

static struct perfattach_error error;
static struct perfattach_profiler *profiler;
static uint32_t source;

static void check(int result) {
    if (result < 0) {
        (void)fprintf(stderr, "%s\n", error.message);
        exit(1);
    }
}

static long microseconds(void) {
    struct timespec now;
    (void)clock_gettime(CLOCK_MONOTONIC, &now);
    return now.tv_sec * 1000000 + now.tv_nsec / 1000;
}

static int compare_texts(const void *one, const void *other) {
    return strcmp(one, other);
}

static void serve_request(void) {
    char texts[NUMBERS][8];
    for (unsigned i = 0; i < NUMBERS; i++) {
        (void)snprintf(texts[i], sizeof *texts, "%u", i * 2654435761U % 1000000);
    }
    qsort(texts, NUMBERS, sizeof *texts, compare_texts);
}

static void *serve_two_seconds(void *result) {
    for (const long end = microseconds() + 2000000; microseconds() < end; usleep(500)) {
        serve_request();
    }
    return result;
}

/* Takes a profile afterwards, and writes it, if there is a profiler. */
static void serve(void) {
    pthread_t threads[SERVING_THREADS];
    for (int i = 0; i < SERVING_THREADS; i++) {
        pthread_create(&threads[i], NULL, serve_two_seconds, NULL);
    }
    for (int i = 0; i < SERVING_THREADS; i++) {
        pthread_join(threads[i], NULL);
    }
    if (profiler) {
        struct perfattach_profile *profile = NULL;
        const int file = open("/dev/null", O_WRONLY | O_CLOEXEC);
        check(perfattach_profiler_take(profiler, &profile, &error));
        check(perfattach_profile_write(profile, PERFATTACH_FORMAT_PPROF, file, &error));
        perfattach_profile_close(profile);
        close(file);
    }
}

static void start_profiler(uint64_t hz) {
    const struct perfattach_profiler_opts opts = {.size = sizeof opts,
                                                  .scope = PERFATTACH_PROFILER_SCOPE_PROCESS,
                                                  .sample_hz = hz,
                                                  .source = source};
    check(perfattach_profiler_open(&opts, &profiler, &error));
    check(perfattach_profiler_start(profiler, &error));
}

static long time_to_first_sample(void) {
    const long began = microseconds();
    start_profiler(999);
    for (struct perfattach_profiler_info info = {0}; info.reported == 0;) {
        serve_request();
        check(perfattach_profiler_get_info(profiler, &info, sizeof info, &error));
    }
    return microseconds() - began;
}

static long kilobytes(const char *field) {
    char text[8192] = "";
    const int file = open("/proc/self/status", O_RDONLY | O_CLOEXEC);
    const char *line = read(file, text, sizeof text - 1) > 0 ? strstr(text, field) : NULL;
    close(file);
    return line ? strtol(line + strlen(field) + 1, NULL, 10) : -1;
}

int main(int argc, char **argv) {
    source = argc > 1 ? strtoul(argv[1], NULL, 10) : PERFATTACH_SOURCE_AUTO;
    for (char command[32]; scanf("%31s", command) == 1;) {
        long answer = 0;
        if (strcmp(command, "first-sample") == 0) {
            answer = time_to_first_sample();
        } else if (strcmp(command, "profile") == 0) {
            start_profiler(0);
        } else if (strcmp(command, "serve") == 0) {
            serve();
        } else {
            answer = kilobytes(command);
        }
        dprintf(STDOUT_FILENO, "%ld\n", answer);
    }
    perfattach_profiler_close(profiler);
    return 0;
}
