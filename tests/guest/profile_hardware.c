/* SPDX-License-Identifier: MIT */
/* Profiles of several hardware events, in the guest where each instruction takes one cycle. */
#include "support/profiles.h"

enum { STEPS = 40000000, PERIOD = 500000, MOST = 1 + PERFATTACH_PROFILER_MAX_EVENTS };

/* Each event's value in the function that computes must be within a percentage of the first's. */
static const struct profile *assert_all_alike(const char *events, int count, uint64_t percent) {
    require(NEEDS_EXACT_PMU);
    struct worker *worker = start_worker(WORKER);
    struct perfattach_profiler *profiler =
        start_profiler(PROFILER(OF_PROCESS(worker->pid), .event = events, .sample_period = PERIOD,
                                .flags = PERFATTACH_PROFILE_FRAME_POINTERS));
    ask(worker, "compute %d", STEPS);
    const struct profile *profile = take(profiler);
    uint64_t sums[MOST] = {0};
    for (uint32_t stack = 0; stack < profile->info.stacks; stack++) {
        uint64_t values[MOST];
        assert_int_equal(assert_ok(perfattach_profile_get_values(profile->handle, stack, values,
                                                                 MOST, &failure)),
                         1 + count);
        for (int i = 1;
             i <= count && matches(&profile->stacks[stack], &(struct pattern){.leaf = "compute"});
             i++) {
            sums[i] += values[i];
        }
    }
    /* A step is at least a multiplication, a subtraction and a branch. */
    assert_true(sums[1] > 3ULL * STEPS * (100 - percent) / 100);
    for (int i = 2; i <= count; i++) {
        assert_in_range(sums[i], sums[1] * (100 - percent) / 100, sums[1] * (100 + percent) / 100);
    }
    return profile;
}

TEST_SOURCES(a_function_has_as_many_cycles_as_instructions) {
    assert_false(has_note(assert_all_alike("{cycles,instructions}", 2, 5), "scaled"));
}

TEST_SOURCES(events_that_take_turns_are_scaled) {
    const char *events = "instructions";
    for (int i = 1; i < PERFATTACH_PROFILER_MAX_EVENTS; i++) {
        events = text("%s,instructions/name=copy%d/", events, i);
    }
    assert_true(has_note(assert_all_alike(events, PERFATTACH_PROFILER_MAX_EVENTS, 15), "scaled"));
}
