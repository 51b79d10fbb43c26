/* SPDX-License-Identifier: MIT */
/* Threads and processes that sleep until a test gives them work. They end with the test. */
#ifndef TESTS_SUPPORT_TARGETS_H
#define TESTS_SUPPORT_TARGETS_H

#include <sys/types.h>

struct target;

/* The parent makes the new target; NULL is the calling thread. It is asleep on return. */
struct target *spawn_thread(struct target *parent);
struct target *spawn_process(struct target *parent);
/* A process in this cgroup. */
struct target *spawn_in(const char *cgroup);

/* The thread's id, which for a process is also its pid. */
pid_t id_of(const struct target *target);

/* Has the target call work(argument), a function of this program, and waits for it to return. */
void run_on(struct target *target, void (*work)(long), long argument);

/* Has a process exec this program, or a copy of it, and carry on taking work. */
void exec_on(struct target *target, const char *path);

/* Ends a target, and waits until it is gone. A process must be the test's own child. */
void end_target(struct target *target);

/* For the harness. The first does not return in a program that exec_on() started. */
void prepare_targets(int argc, char **argv);
void end_all_targets(void);
void disown_targets(void);

#endif
