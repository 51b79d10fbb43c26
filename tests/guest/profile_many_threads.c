/* SPDX-License-Identifier: MIT */
/* An ordinary user's process of 200 threads, under the usual limits. The machine `large` runs this
 * on 192 CPUs. */
#include "support.h"

#include "support/profiles.h"

#include <pthread.h>
#include <sys/resource.h>

enum { THREADS = 200, SOFT_FILES = 1024, HARD_FILES = 524288, LOCKED = 8 << 20 };

static void limit(int resource, rlim_t soft, rlim_t hard) {
    assert_return_code(setrlimit(resource, &(struct rlimit){soft, hard}), errno);
}

static void *sleep_for_good(void *unused) {
    pause();
    return unused;
}

__attribute__((noinline)) static void *spin_below_56_kb(void *unused) {
    volatile char frame[56000];
    for (int i = 0; i < 5000000; i++) {
        frame[i % sizeof frame] = 1;
    }
    return frame[0] ? unused : NULL;
}

/* On the first thread, and on new ones, for which the source samples faster. */
static void assert_whole_stacks(void) {
    struct perfattach_profiler *profiler = start_profiler(PROFILER(OF_PROCESS(0)));
    uint64_t own = 0;
    for (uint64_t others = 0; own < 3 || others < 3;) {
        pthread_t thread;
        spin_below_56_kb(NULL);
        assert_int_equal(pthread_create(&thread, NULL, spin_below_56_kb, NULL), 0);
        pthread_join(thread, NULL);
        struct profile *profile = take(profiler);
        assert_int_equal(profile->info.stack_bytes, 65528);
        for (uint32_t i = 0; i < profile->info.stacks; i++) {
            const struct stack *stack = &profile->stacks[i];
            if (matches(stack, &(struct pattern){.leaf = "spin_below_56_kb"})) {
                assert_int_equal(stack->is.end, PERFATTACH_STACK_COMPLETE);
                *(stack->is.tid == gettid() ? &own : &others) += stack->is.count;
            }
        }
        discard(profile);
    }
    close_profiler(profiler);
}

static void profile_within_each_limit(void) {
    for (int i = 1; i < THREADS; i++) {
        pthread_t thread;
        assert_int_equal(pthread_create(&thread, NULL, sleep_for_good, NULL), 0);
    }
    assert_refused(try_profiler(PROFILER(OF_PROCESS(0))), FD_LIMIT);
    assert_says(text("%d threads on %d CPUs", THREADS, online_cpu_count()));
    const char before_number[] = "(ulimit -n) to ";
    const rlim_t need =
        strtoul(strstr(failure.message, before_number) + strlen(before_number), NULL, 10);
    const rlim_t for_events = 2UL * THREADS * online_cpu_count();
    assert_in_range(need, for_events, for_events + 64);
    limit(RLIMIT_NOFILE, need, HARD_FILES);
    assert_whole_stacks();
    limit(RLIMIT_NOFILE, HARD_FILES, HARD_FILES);
    assert_whole_stacks();
}

static void profile_as_user(__attribute__((unused)) void *unused) {
    /* With few CPUs the usual soft limit would do. */
    limit(RLIMIT_NOFILE, online_cpu_count() > 2 ? SOFT_FILES : SOFT_FILES / 4, HARD_FILES);
    limit(RLIMIT_MEMLOCK, LOCKED, LOCKED);
    run_as_user(profile_within_each_limit);
}

TEST(many_threads_get_the_true_need_and_then_whole_stacks) {
    require(NEEDS_GUEST);
    run_in_child(profile_as_user, NULL);
}
