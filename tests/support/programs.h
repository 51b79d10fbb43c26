/* SPDX-License-Identifier: MIT */
/* Loading and attaching the programs of fixtures/firings.bpf.c. */
#ifndef TESTS_SUPPORT_PROGRAMS_H
#define TESTS_SUPPORT_PROGRAMS_H

#include <perfattach/perfattach.h>

#include <firings.skel.h>

#define ATTACH(...)                                                                                \
    (&(struct perf_set_attach_opts){.size = sizeof(struct perf_set_attach_opts), __VA_ARGS__})

/* What a test can ask for and expect on this kernel. Linux 5.10 has no links and no cookies, and
 * counts a process in the usual way only with its children. */
#define COOKIE(value) (machine_has(NEEDS_LINUX_5_15) ? (value) : 0)
#define USUAL_ATTACHMENT                                                                           \
    (machine_has(NEEDS_LINUX_5_15) ? PERF_SET_ATTACHMENT_LINK : PERF_SET_ATTACHMENT_IOCTL)
#define CHILDREN_IF_NEEDED (machine_has(NEEDS_LINUX_5_15) ? 0 : PERF_SET_CHILDREN)

/* Loads them until the test ends. They count their firings in this process, or in all for 0. */
struct firings *load_programs(pid_t only_pid);

/* Attaches to the set's first event. */
void attach(struct perf_set *set, const struct bpf_program *program);
void detach(struct perf_set *set);
int try_attach(struct perf_set *set, const struct bpf_program *program,
               const struct perf_set_attach_opts *opts);

/* The firings on all CPUs since the last call. */
uint64_t take_firings(struct firings *programs);

/* Has a program read this CPU's entry of `counters`. Gives the count, or a negative errno. */
int64_t read_through_map(struct firings *programs);

#endif
