/* SPDX-License-Identifier: MIT */
/* Work with a known answer. Each takes a long, so that run_on() can hand it to a target. */
#ifndef TESTS_SUPPORT_WORKLOADS_H
#define TESTS_SUPPORT_WORKLOADS_H

#include <stdint.h>

/* The usual amounts of work. */
enum { PAGES = 2000, CALLS = 100 };

/* One minor fault per page. */
void touch_pages(long pages);

/* One hit of this tracepoint per call. */
#define GETPPID_TRACEPOINT "syscalls:sys_enter_getppid"
void call_getppid(long calls);

/* One entry to probed_function(), and one return, per call. */
void probed_function(void);
void call_probed_function(long calls);

extern volatile uint64_t watched_word;
void write_watched_word(long writes);
void read_watched_word(long reads);

/* Uses this much of the thread's CPU time. */
void spin(long milliseconds);

/* The kernel's clock can stand still under emulation, and a count over no time is not counted. */
void let_time_pass(void);

/* A file's times are off by some ticks. After this, what has been written is plainly older. */
void let_ticks_pass(void);

void pin_to_cpu(long cpu);

/* Gives up root for good, but stays open to counting by the new user. */
enum { NOBODY = 65534 };
void become_user(long uid);

#endif
