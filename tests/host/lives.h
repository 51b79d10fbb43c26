/* SPDX-License-Identifier: MIT */
/* The whole life of each kind of handle, from open to close, for tests to disturb. */
#ifndef TESTS_HOST_LIVES_H
#define TESTS_HOST_LIVES_H

#include "support/meters.h"
#include "support/profiles.h"
#include "support/streams.h"

enum life { A_SET, A_STREAM, A_BPF_PROFILER, A_RING_PROFILER, A_BPF_METER, AN_EVENTS_METER };

/* Skips the test if the machine lacks something. What it makes lasts until the test ends. */
void prepare_life(enum life life);

/*
 * Opens, starts, does known work, reads and closes. It calls `meanwhile`, unless that is NULL,
 * while all is running. It gives the first error, which is left in `failure`; or else 1 if the
 * result was right, and 0 if the library said that it lacks something. A wrong result aborts.
 */
int live(void (*meanwhile)(void));

/* Defines a test for each life. */
#define TEST_LIVES(name)                                                                           \
    static void name(enum life life);                                                              \
    TEST_LIFE(name, set, A_SET)                                                                    \
    TEST_LIFE(name, stream, A_STREAM)                                                              \
    TEST_LIFE(name, bpf_profiler, A_BPF_PROFILER)                                                  \
    TEST_LIFE(name, ring_profiler, A_RING_PROFILER)                                                \
    TEST_LIFE(name, bpf_meter, A_BPF_METER)                                                        \
    TEST_LIFE(name, events_meter, AN_EVENTS_METER)                                                 \
    static void name(__attribute__((unused)) enum life life)

#define TEST_LIFE(name, suffix, life)                                                              \
    TEST(name##_##suffix) {                                                                        \
        prepare_life(life);                                                                        \
        name(life);                                                                                \
    }

#endif
