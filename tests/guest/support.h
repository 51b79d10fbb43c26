/* SPDX-License-Identifier: MIT */
/* Changing a guest, and work with a known number of instructions. */
#ifndef TESTS_GUEST_SUPPORT_H
#define TESTS_GUEST_SUPPORT_H

#include "support/support.h"

/* These skip the test outside a guest. What they change is put back when the test ends. */
void set_kernel_setting(const char *name, long value);
void take_offline(int cpu);
void bring_online(int cpu);
void cycle_cpu(int cpu);

/* Skips the test outside a guest with two CPUs. Gives the CPU to unplug, which is never CPU 0. */
int spare_cpu(void);

/* Moves a target to a CPU, and has it touch PAGES pages there. */
void touch_pages_on(struct target *target, int cpu);

int refresh(struct perf_set *set);

/* Runs this many instructions, a multiple of 100, and a handful more. */
void run_instructions(long count);

/* The value is within this fraction of the truth. */
#define assert_near(value, truth, fraction)                                                        \
    assert_in_range(value, (uint64_t)((double)(truth) * (1 - (fraction))),                         \
                    (uint64_t)((double)(truth) * (1 + (fraction))))

#endif
