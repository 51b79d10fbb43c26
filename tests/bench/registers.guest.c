/* SPDX-License-Identifier: MIT */
/* Instructions per read, in user and kernel mode, from the PMU's registers and by syscall. */
#include <perfattach/perfattach.h>

#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

enum { READS = 10000, MOST_EVENTS = 4 };

static struct perfattach_error error;

static void check(int result) {
    if (result < 0) {
        (void)fprintf(stderr, "%s\n", error.message);
        exit(1);
    }
}

static struct perf_set *start(const char *events, uint32_t flags) {
    const struct perf_set_opts opts = {
        .size = sizeof opts, .scope = PERF_SET_SCOPE_THREAD, .flags = flags};
    struct perf_set *set = NULL;
    check(perf_set_open(events, &opts, &set, &error));
    check(perf_set_start(set, &error));
    return set;
}

static uint64_t first_value(struct perf_set *set) {
    struct perf_set_count rows[MOST_EVENTS];
    check(perf_set_group_read(set, 0, rows, MOST_EVENTS, sizeof *rows, &error));
    return rows[0].value;
}

/* The first event is `instructions`, so each set measures its own reads. */
static double cost_of_library(const char *events, uint32_t flags) {
    struct perf_set *set = start(events, flags);
    const uint64_t before = first_value(set);
    uint64_t after = 0;
    for (int i = 0; i < READS; i++) {
        after = first_value(set);
    }
    perf_set_close(set);
    return (double)(after - before) / READS;
}

static double cost_of_bare_read(const char *events) {
    struct perf_set *set = start(events, PERF_SET_SYSCALL_READS);
    struct perf_set_fd leader;
    check(perf_set_get_fds(set, 0, &leader, 1, sizeof leader, &error));
    const uint64_t before = first_value(set);
    for (int i = 0; i < READS; i++) {
        uint64_t words[3 + MOST_EVENTS];
        if (read(leader.fd, words, sizeof words) <= 0) {
            perror("read");
            exit(1);
        }
    }
    const uint64_t after = first_value(set);
    close(leader.fd);
    perf_set_close(set);
    return (double)(after - before) / READS;
}

static void compare(const char *title, const char *events) {
    const double registers = cost_of_library(events, PERF_SET_REGISTER_READS);
    const double by_syscall = cost_of_library(events, PERF_SET_SYSCALL_READS);
    printf("%-12s %9.0f %9.0f %6.1fx %12.0f\n", title, registers, by_syscall,
           by_syscall / registers, cost_of_bare_read(events));
}

int main(void) {
    if (!getenv("PERFATTACH_TEST_GUEST")) {
        (void)fputs("this changes a sysctl, so it runs only in a guest\n", stderr);
        return 1;
    }
    FILE *setting = fopen("/proc/sys/kernel/perf_user_access", "we");
    if (!setting || fputs("1", setting) < 0 || fclose(setting) != 0) {
        perror("kernel.perf_user_access");
        return 1;
    }
    printf("%-12s %9s %9s %7s %12s\n", "Instructions", "Registers", "Syscall", "Ratio",
           "Bare read()");
    compare("One counter", "instructions");
    compare("Group of 2", "{instructions,cycles}");
    compare("Group of 4", "{instructions,cycles,instructions:u,cycles:u}");
    return 0;
}
