/* SPDX-License-Identifier: MIT */
/* Watching and failing the library's syscalls, through a seccomp filter on one thread. */
#ifndef TESTS_SUPPORT_INTERCEPT_H
#define TESTS_SUPPORT_INTERCEPT_H

#include <linux/perf_event.h>
#include <linux/seccomp.h>
#include <stdbool.h>

/*
 * Gives the errno that a syscall is to fail with, or 0 to let it run. The caller of the syscall
 * waits meanwhile and may hold any lock, so a judge neither allocates nor asserts.
 */
typedef int syscall_judge(const struct seccomp_data *call, void *context);

/*
 * Calls work(context) on a new thread, judges each syscall that it makes, and gives its result.
 * The work must not assert.
 */
int intercept(int (*work)(void *), syscall_judge *judge, void *context);

/* False for the allocator's and the thread library's calls, and those that only give things back.
 */
bool can_fail(const struct seccomp_data *call);

/* The event that a call of perf_event_open asks for; NULL for other calls. */
const struct perf_event_attr *attr_of(const struct seccomp_data *call);

/* A judge that answers BPF_LINK_CREATE as kernels before 5.15 do for a perf event. */
syscall_judge refuse_links;

/* Makes a syscall fail on this thread from now on, as a container's filter does. */
void block_syscall(int number, int error);

#endif
