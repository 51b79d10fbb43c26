/* SPDX-License-Identifier: MIT */
#include "waits.h"

#include <math.h>

struct scheduled scheduled_so_far(pid_t tid) {
    char line[96] = "";
    must(snprintf(line, sizeof line, "/proc/%d/schedstat", tid) > 0);
    const int file = open(line, O_RDONLY | O_CLOEXEC);
    const ssize_t size = read(file, line, sizeof line - 1);
    must(size > 0 && close(file) == 0);
    line[size] = 0;
    char *rest = NULL;
    const double running = strtod(line, &rest);
    return (struct scheduled){running / 1e9, strtod(rest, NULL) / 1e9};
}

double sum_seconds(const struct profile *profile, uint32_t states, const struct pattern *pattern) {
    uint64_t sum = 0;
    for (uint32_t i = 0; i < profile->info.stacks; i++) {
        const struct stack *stack = &profile->stacks[i];
        sum += (stack->is.state & states) && matches(stack, pattern) ? stack->is.weight : 0;
    }
    return (double)sum / 1e9;
}

double duration_of(const struct profile *profile) {
    return (double)profile->info.duration_ns / 1e9;
}

void check_close(double actual, double expected, double margin, const char *what, const char *file,
                 int line) {
    if (!(fabs(actual - expected) <= margin)) {
        fail_at(file, line, "%s is %.4f, and not within %.4f of %.4f", what, actual, margin,
                expected);
    }
}
