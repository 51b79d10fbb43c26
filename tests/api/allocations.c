/* SPDX-License-Identifier: MIT */
/* When the library may allocate, and what it does when it cannot. */
#include "support/support.h"

static _Thread_local long allocations;

#ifdef __has_feature
#define CLANG_SANITIZES (__has_feature(address_sanitizer) || __has_feature(thread_sanitizer))
#else
#define CLANG_SANITIZES 0
#endif

/* NOLINTBEGIN(bugprone-reserved-identifier, readability-inconsistent-declaration-parameter-name) */
#if defined(__SANITIZE_ADDRESS__) || defined(__SANITIZE_THREAD__) || CLANG_SANITIZES
#define OWNS_MALLOC 0

/* A sanitizer owns malloc, and calls this if the program defines it. */
void __sanitizer_malloc_hook(const volatile void *block, size_t size) {
    (void)block;
    (void)size;
    allocations++;
}
#else
#define OWNS_MALLOC 1

static _Thread_local long failing_allocation;

void *__libc_malloc(size_t size);
void *__libc_calloc(size_t count, size_t size);
void *__libc_realloc(void *block, size_t size);

static bool grant(void) {
    if (++allocations == failing_allocation) {
        errno = ENOMEM;
        return false;
    }
    return true;
}

void *malloc(size_t size) {
    return grant() ? __libc_malloc(size) : NULL;
}

void *calloc(size_t count, size_t size) {
    return grant() ? __libc_calloc(count, size) : NULL;
}

void *realloc(void *block, size_t size) {
    return grant() ? __libc_realloc(block, size) : NULL;
}
#endif
/* NOLINTEND(bugprone-reserved-identifier, readability-inconsistent-declaration-parameter-name) */

static const char events[] = "{task-clock,page-faults},minor-faults," UNSUPPORTED_EVENT;

static void read_every_way(struct perf_set *set) {
    static struct perf_set_count rows[4 * CPU_SETSIZE];
    assert_ok(perf_set_group_read(set, PERF_SET_ALL_GROUPS, INTO(rows), &failure));
    assert_ok(perf_set_group_read_per_cpu(set, PERF_SET_ALL_GROUPS, INTO(rows), &failure));
    assert_ok(perf_set_group_delta(set, PERF_SET_ALL_GROUPS, INTO(rows), &failure));
    assert_ok(perf_set_group_delta_per_cpu(set, PERF_SET_ALL_GROUPS, INTO(rows), &failure));
}

TEST(reads_allocate_nothing_even_when_they_look_for_changes) {
    const long at_start = allocations;
    struct perf_set *sets[5];
    size_t count = 0;
    const uint32_t flags = PERF_SET_BEST_EFFORT;
    sets[count++] = open_started(events, THREAD(.flags = flags));
    sets[count++] = open_started(events, THREAD(.flags = flags | PERF_SET_PER_CPU));
    sets[count++] = open_started(events, PROCESS(.flags = flags));
    if (machine_has(NEEDS_CGROUPS)) {
        sets[count++] = open_started(events, CGROUP(.flags = flags, .cgroup = make_cgroup(NULL)));
    }
    if (machine_has(NEEDS_ROOT)) {
        sets[count++] = open_started(events, SYSTEM(.flags = flags));
    }
    const long after_open = allocations;
    assert_true(after_open > at_start);

    /* Long enough for the look that reads take twice a second. */
    for (int round = 0; round < 7; round++) {
        usleep(round ? 100000 : 0);
        for (size_t i = 0; i < count; i++) {
            read_every_way(sets[i]);
        }
    }
    assert_int_equal(allocations, after_open);
}

#if OWNS_MALLOC
TEST(an_open_that_runs_out_of_memory_says_so_and_leaks_no_fd) {
    const struct perf_set_opts *opts = PROCESS(.flags = PERF_SET_BEST_EFFORT);
    assert_ok(try_open(events, opts));
    for (long victim = 1;; victim++) {
        const long doomed = allocations + victim;
        failing_allocation = doomed;
        poison_failure();
        const int result = try_open(events, opts);
        failing_allocation = 0;
        if (allocations < doomed) {
            assert_true(victim > 1 && result == 0);
            break;
        }
        if (result != 0) {
            check_refused(result, PERFATTACH_REASON_NO_MEMORY, __FILE__, __LINE__);
            assert_int_equal(result, -ENOMEM);
        }
    }
}
#endif
