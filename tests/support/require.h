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
    NEEDS_CGROUP_V1,
    NEEDS_HYBRID_CGROUPS,
    NEEDS_CPU_QUOTA,
    NEEDS_LINUX_5_15,
    NEEDS_OWN_BPF,
    NEEDS_CHILDREN_LISTS,
    NEEDS_PMU,
    NEEDS_NO_PMU,
    NEEDS_SMP,
    NEEDS_MSR,
    NEEDS_MOUNTS,
    NEEDS_SETUID,
    NEEDS_SECCOMP,
    NEEDS_GUEST,      /* A throwaway machine, whose CPUs and settings a test may change. */
    NEEDS_EXACT_PMU,  /* The guest that counts instructions exactly. */
    NEEDS_USER_READS, /* The kernel lets a thread read its counters' registers. */
    FEATURE_COUNT
};

bool machine_has(enum feature feature);

/*
 * Skips the test if the feature is missing. It fails the test instead if the feature's name is in
 * the comma-separated list PERFATTACH_TEST_REQUIRE.
 */
void require(enum feature feature);

#endif
