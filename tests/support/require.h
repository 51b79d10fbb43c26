/* SPDX-License-Identifier: MIT */
/* What a test needs of the machine, probed without the library. */
#ifndef TESTS_SUPPORT_REQUIRE_H
#define TESTS_SUPPORT_REQUIRE_H

#include <stdbool.h>

/* The name of a feature is its suffix in lower case, with `-` for `_`. */
enum feature {
    NEEDS_COUNTING, /* This user can count its own threads. */
    NEEDS_ROOT,
    NEEDS_UNPRIVILEGED, /* Any user can count its own threads. */
    NEEDS_RESTRICTED,   /* An ordinary user cannot count kernel mode. */
    NEEDS_BPF,
    NEEDS_TRACEPOINTS,
    NEEDS_KPROBES,
    NEEDS_UPROBES,
    NEEDS_BREAKPOINTS,
    NEEDS_CGROUPS,
    NEEDS_PMU,
    NEEDS_NO_PMU,
    NEEDS_SMP,
    NEEDS_MSR,
    NEEDS_MOUNTS,
    NEEDS_SETUID,
    NEEDS_SECCOMP,
    FEATURE_COUNT
};

bool machine_has(enum feature feature);

/*
 * Skips the test if the feature is missing. It fails the test instead if the feature's name is in
 * the comma-separated list PERFATTACH_TEST_REQUIRE.
 */
void require(enum feature feature);

#endif
