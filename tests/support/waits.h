/* SPDX-License-Identifier: MIT */
/* Sums over a wall-clock profile, and what to compare them with. */
#ifndef TESTS_SUPPORT_WAITS_H
#define TESTS_SUPPORT_WAITS_H

#include "profiles.h"

#define WALL .flags = PERFATTACH_PROFILER_OPT_WALL
#define WALL_AND(more) .flags = (PERFATTACH_PROFILER_OPT_WALL | (more))

enum {
    RUNNING = PERFATTACH_THREAD_RUNNING,
    RUNNABLE = PERFATTACH_THREAD_RUNNABLE,
    BLOCKED = PERFATTACH_THREAD_BLOCKED,
    ANY_STATE = RUNNING | RUNNABLE | BLOCKED,
};

/* In seconds, as a thread's schedstat has them. */
struct scheduled {
    double running;
    double runnable;
};
struct scheduled scheduled_so_far(pid_t tid);

/* The seconds in the matching stacks that have one of these states. */
#define seconds_in(profile, states, ...)                                                           \
    sum_seconds((profile), (states), &(struct pattern){__VA_ARGS__})
double sum_seconds(const struct profile *profile, uint32_t states, const struct pattern *pattern);
double duration_of(const struct profile *profile);

#define assert_close(actual, expected, margin)                                                     \
    check_close((actual), (expected), (margin), #actual, __FILE__, __LINE__)
void check_close(double actual, double expected, double margin, const char *what, const char *file,
                 int line);

#endif
