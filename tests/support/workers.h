/* SPDX-License-Identifier: MIT */
/* Running the programs of fixtures/profile, and giving them commands. They end with the test. */
#ifndef TESTS_SUPPORT_WORKERS_H
#define TESTS_SUPPORT_WORKERS_H

#include <stdbool.h>
#include <sys/types.h>

#define WORKER BUILD_FOLDER "/bin/worker"
#define TWIN BUILD_FOLDER "/bin/worker_twin"
#define PLUGIN BUILD_FOLDER "/lib/libtouch.so"
#define TWIN_PLUGIN BUILD_FOLDER "/lib/libtouch_twin.so"

/* The programs that guests lack. */
#define FIXTURES BUILD_FOLDER "/tests/fixtures/profile"

struct worker {
    pid_t pid;
    int socket;
};

/* It is ready on return. */
struct worker *start_worker(const char *path);

/* The same in new namespaces, such as CLONE_NEWNS, where `cover`, if any, is mounted on the path.
 */
struct worker *start_contained(const char *path, int namespaces, const char *cover);

/* The same with arguments, which end with NULL. */
struct worker *start_command(const char *const *command, int namespaces, const char *cover);

void end_worker(struct worker *worker);

/* Gives a command, and waits until it is done. */
__attribute__((format(printf, 2, 3))) void ask(struct worker *worker, const char *format, ...);

/* The same in two steps. */
void tell(struct worker *worker, const char *command);
bool has_finished(struct worker *worker, int milliseconds);

/* Makes an executable copy, and gives its path. */
const char *copy_file(const char *from, const char *to);

#endif
