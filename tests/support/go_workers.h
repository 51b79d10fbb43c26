/* SPDX-License-Identifier: MIT */
/* Running the Go worker that sets labels. GO_WORKER names another build of it. */
#ifndef TESTS_SUPPORT_GO_WORKERS_H
#define TESTS_SUPPORT_GO_WORKERS_H

#include "waits.h"

#define IN_GO .leaf = "main.touchPage"

static inline const char *go_worker(void) {
    const char *other = getenv("GO_WORKER");
    return other ? other : BUILD_FOLDER "/bin/worker_labels";
}

static inline struct worker *start_go(const char *program, int namespaces) {
    /* The frame of Go's preemption signal can take a fault of its own, at any instruction. */
    setenv("GODEBUG", "asyncpreemptoff=1", 1);
    struct worker *worker = start_contained(program, namespaces, NULL);
    unsetenv("GODEBUG");
    ask(worker, "labelled 1");
    return worker;
}

static inline struct perfattach_profiler *watch_go(const struct worker *worker) {
    use_source(PERFATTACH_SOURCE_BPF);
    return watch_faults(worker->pid, 0);
}

#endif
