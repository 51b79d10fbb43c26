/* SPDX-License-Identifier: MIT */
/* Each allocation fails in turn, on whichever thread makes it, and in our dependencies too. */
#include "lives.h"
#include "support/allocator.h"

/* Trying them all takes minutes, so only TEST_THOROUGH=1 does. Otherwise they are spread evenly. */
enum { USUAL_TRIES = 60 };

static void fail_each_allocation(__attribute__((unused)) void *unused) {
    /* It would print each of its own failures. */
    libbpf_set_print(NULL);
    assert_int_equal(assert_ok(live(NULL)), 1);
    const long before = allocations;
    assert_int_equal(assert_ok(live(NULL)), 1);
    const long total = allocations - before;
    const long step = getenv("TEST_THOROUGH") ? 1 : 1 + (total / USUAL_TRIES);
    const int fds = count_fds();
    const int mappings = count_kernel_mappings();

    long refusals = 0;
    for (long victim = 1; victim <= total; victim += step) {
        const long blocks = blocks_in_use;
        failing_allocation = allocations + victim;
        const int result = live(NULL);
        failing_allocation = 0;
        const char *outcome = result < 0 ? failure.message : "no error";
        /* libelf leaves one block behind when it fails halfway through opening libbpf's object. */
        const long leaked = blocks_in_use - blocks - (strstr(outcome, "libbpf says") != NULL);
        if ((result < 0 && !strstr(outcome, "memory")) || leaked > 0 || count_fds() != fds) {
            fail_with("allocation %ld of %ld leaked %ld blocks and %d descriptors: %s", victim,
                      total, leaked, count_fds() - fds, outcome);
        }
        refusals += result < 0;
        assert_int_equal(count_kernel_mappings(), mappings);
    }
    print_message("%ld allocations, one in %ld failed: %ld errors\n", total, step, refusals);
    (void)fflush(NULL);
    assert_true(refusals > 0);
    assert_int_equal(assert_ok(live(NULL)), 1);
}

TEST_LIVES(a_failed_allocation_is_an_error_at_worst_and_leaks_nothing) {
    if (!OWNS_MALLOC) {
        print_message("skipped: needs a build without a sanitizer, which owns malloc\n");
        skip();
    }
    run_in_child(fail_each_allocation, NULL);
}
