/* SPDX-License-Identifier: MIT */
/* Several events in one profile, and what a profile says of itself. */
#include "support/profiles.h"

enum { SAMPLES, FIRST, SECOND, FAULTS = 300 };
static const struct pattern touching = {TOUCHED};
static const struct pattern computing = {.through = "spend_"};

static struct perfattach_value_type type_of(const struct profile *profile, size_t index) {
    struct perfattach_value_type types[3];
    assert_int_equal(
        assert_ok(perfattach_profile_get_value_types(profile->handle, INTO(types), &failure)), 3);
    return types[index];
}

static uint64_t value_in(const struct profile *profile, struct pattern pattern, size_t index) {
    uint64_t sum = 0;
    for (uint32_t i = 0; i < profile->info.stacks; i++) {
        uint64_t values[3];
        assert_ok(perfattach_profile_get_values(profile->handle, i, values, 3, &failure));
        assert_int_equal(values[SAMPLES], profile->stacks[i].is.count);
        assert_int_equal(values[FIRST], profile->stacks[i].is.weight);
        sum += matches(&profile->stacks[i], &pattern) ? values[index] : 0;
    }
    return sum;
}

static const struct profile *touch_and_spin(const char *events) {
    struct worker *worker = start_worker(WORKER);
    ask(worker, "touch 1");
    struct perfattach_profiler *profiler = start_profiler(
        PROFILER(OF_PROCESS(worker->pid), .event = events, .sample_hz = 499, .stack_bytes = 512));
    ask(worker, "touch %d", FAULTS);
    ask(worker, "shares 100");
    return take(profiler);
}

/* The faults come in a burst between the clock's samples, so reading them at those would give them
 * to the function that computes. */
TEST_SOURCES(each_function_gets_the_events_that_happened_in_it) {
    const struct profile *profile = touch_and_spin("{cpu-clock,page-faults/period=1/}");
    assert_string_equal(type_of(profile, SAMPLES).name, "samples");
    assert_non_null(strstr(type_of(profile, FIRST).name, "cpu-clock"));
    assert_string_equal(type_of(profile, FIRST).unit, "ns");
    assert_non_null(strstr(type_of(profile, SECOND).name, "page-faults"));
    assert_true(profile->info.flags & PERFATTACH_PROFILE_WEIGHTED);
    assert_int_equal(profile->info.lost, 0);
    assert_int_equal(value_in(profile, touching, SECOND), FAULTS);
    assert_int_equal(value_in(profile, (struct pattern){0}, SECOND),
                     type_of(profile, SECOND).total);
    assert_faults(type_of(profile, SECOND).total, FAULTS);
    assert_true(value_in(profile, computing, FIRST) > 0);
}

TEST_SOURCES(any_event_may_come_first) {
    const struct profile *profile = touch_and_spin("page-faults/period=1/,cpu-clock");
    assert_int_equal(value_in(profile, touching, FIRST), FAULTS);
    assert_string_equal(type_of(profile, SECOND).unit, "ns");
    assert_true(value_in(profile, computing, SECOND) > 0);
    assert_int_equal(profile->info.period, 1);
}

TEST(events_that_cannot_all_be_sampled_are_refused) {
    require(NEEDS_COUNTING);
    assert_refused(try_profiler(PROFILER(OF_PROCESS(0), .event = "cpu-clock,cpu-clock")),
                   INVALID_ARGUMENT);
    assert_says("twice");
    assert_refused(try_profiler(PROFILER(OF_PROCESS(0), .event = "cpu-clock,dummy")), NEVER_FIRES);
    assert_refused(try_profiler(PROFILER(OF_PROCESS(0), .event = "cpu-clock,cs:u")), KERNEL_ONLY);
    assert_refused(try_profiler(PROFILER(OF_PROCESS(0), .event = "cpu-clock,faults",
                                         .flags = PERFATTACH_PROFILER_OPT_WALL)),
                   INVALID_ARGUMENT);
    assert_refused(
        try_profiler(PROFILER(OF_PROCESS(0), .event = "faults,faults:u,faults:k,cs,cs:k,cpu-clock,"
                                                      "task-clock,minor-faults,major-faults")),
        LIMIT);
}

TEST(the_title_is_the_callers_or_describes_the_scope) {
    struct worker *worker = start_worker(WORKER);
    assert_string_equal(take(open_profiler(PROFILER(OF_PROCESS(worker->pid))))->info.title,
                        text("process %d (worker)", worker->pid));
    assert_string_equal(
        take(open_profiler(PROFILER(OF_PROCESS(worker->pid), .title = "a\nb")))->info.title, "a?b");
}
