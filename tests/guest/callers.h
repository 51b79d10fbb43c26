/* SPDX-License-Identifier: MIT */
/* Trying the library, and the doctor, with given privileges. Only for guests. */
#ifndef TESTS_GUEST_CALLERS_H
#define TESTS_GUEST_CALLERS_H

#include "support.h"

#include <linux/capability.h>

#define BIT(capability) (UINT64_C(1) << (capability))
#define ALL_CAPABILITIES UINT64_MAX

/* All that decides what a process may do. It has no padding. */
struct caller {
    uint64_t capabilities; /* Effective and ambient. */
    uint64_t bounding;     /* These too are in the bounding set. */
    int64_t paranoid;
    uint32_t uid;
    int32_t filter; /* The errno that a seccomp filter gives for perf_event_open, or 0. */
};

struct check {
    const char *name; /* The doctor's name for it, if it has the check. */
    const char *events;
    uint32_t scope;
    enum { OWN, OF_INIT, WITH_PROGRAM } kind;
};

/* Tries a check in a child process. The reason is NONE if it worked. */
struct perfattach_error attempt(struct caller caller, const struct check *check);

/* The output of `perfattach doctor --json`. */
const char *ask_doctor(struct caller caller);

#endif
