/* SPDX-License-Identifier: MIT */
/* Each sample's time, and profiles that follow each other with no gap. */
#include "support/waits.h"

#include <time.h>

#define TIMELINE PERFATTACH_PROFILER_OPT_TIMELINE

static uint64_t real_time(void) {
    struct timespec now;
    (void)clock_gettime(CLOCK_REALTIME, &now);
    return (now.tv_sec * UINT64_C(1000000000)) + now.tv_nsec;
}

static const struct perfattach_sample *timeline_of(const struct profile *profile) {
    const size_t count = profile->info.timeline;
    struct perfattach_sample *samples = calloc(count + 1, sizeof *samples);
    defer(free, samples);
    assert_int_equal(
        perfattach_profile_get_timeline(profile->handle, samples, count, sizeof *samples, &failure),
        count);
    for (size_t i = 0; i < count; i++) {
        assert_in_range(samples[i].time_ns, i > 0 ? samples[i - 1].time_ns : profile->info.time_ns,
                        profile->info.end_ns - 1);
    }
    return samples;
}

TEST_SOURCES(each_sample_lies_between_the_times_around_its_cause) {
    enum { ROUNDS = 5, MARGIN = 2000000 };
    uint64_t times[ROUNDS + 1];
    struct worker *worker = start_worker(WORKER);
    struct perfattach_profiler *profiler = watch_faults(worker->pid, TIMELINE);
    for (int round = 0; round < ROUNDS; round++) {
        times[round] = real_time();
        ask(worker, "touch 1");
        usleep(10000);
    }
    times[ROUNDS] = real_time();
    const struct profile *profile = take(profiler);
    assert_true(profile->info.flags & PERFATTACH_INFO_FLAG_TIMELINE);
    assert_int_equal(profile->info.timeline, profile->info.reported);
    const struct perfattach_sample *samples = timeline_of(profile);
    int round = 0;
    for (size_t i = 0; i < profile->info.timeline; i++) {
        if (matches(&profile->stacks[samples[i].stack], &(struct pattern){TOUCHED})) {
            assert_in_range(round, 0, ROUNDS - 1);
            /* The clocks may be read up to a millisecond or so apart. */
            assert_in_range(samples[i].time_ns, times[round] - MARGIN, times[round + 1] - MARGIN);
            assert_int_equal(samples[i].weight, 1);
            round++;
        }
    }
    assert_int_equal(round, ROUNDS);
}

TEST(by_default_there_are_no_times) {
    struct perfattach_profiler *profiler = watch_own_faults();
    touch(3);
    const struct profile *profile = take(profiler);
    assert_int_equal(profile->info.timeline, 0);
    assert_int_equal(perfattach_profile_get_timeline(profile->handle, NULL, 0,
                                                     sizeof(struct perfattach_sample), &failure),
                     0);
    assert_null(strstr(rendered(profile, PERFATTACH_FORMAT_JSON), "timeNs"));
}

TEST_SOURCES(takes_leave_no_gap_and_no_overlap) {
    struct worker *worker = start_worker(WORKER);
    struct perfattach_profiler *profiler = watch_faults(worker->pid, TIMELINE);
    uint64_t end = take(profiler)->info.end_ns;
    uint64_t samples = 0;
    for (int round = 0; round < 10; round++) {
        /* The take comes while the faults are being made. */
        tell(worker, "touch 20");
        const struct profile *profile = take(profiler);
        assert_int_equal(profile->info.time_ns, end);
        end = profile->info.end_ns;
        assert_int_equal(end - profile->info.time_ns, profile->info.duration_ns);
        (void)timeline_of(profile);
        samples += samples_in(profile, TOUCHED);
        wait_until(has_finished(worker, 10));
    }
    assert_int_equal(samples + samples_in(take(profiler), TOUCHED), 200);
}

TEST_SOURCES(a_wait_that_goes_on_ends_with_the_profile_and_has_its_stacks_weight) {
    struct worker *worker = start_worker(WORKER);
    struct perfattach_profiler *profiler =
        start_profiler(PROFILER(OF_PROCESS(worker->pid), WALL_AND(TIMELINE)));
    ask(worker, "shares 60");
    usleep(100000);
    const struct profile *profile = take(profiler);
    const struct perfattach_sample *samples = timeline_of(profile);
    for (uint32_t stack = 0; stack < profile->info.stacks; stack++) {
        uint64_t weight = 0;
        for (size_t i = 0; i < profile->info.timeline; i++) {
            weight += samples[i].stack == stack ? samples[i].weight : 0;
        }
        const struct perfattach_stack *is = &profile->stacks[stack].is;
        assert_in_range(weight,
                        is->count > 0 && is->state == BLOCKED &&
                                is->end != PERFATTACH_STACK_UNSAMPLED
                            ? is->weight
                            : 0,
                        is->weight);
    }
    const struct perfattach_sample *last = &samples[profile->info.timeline - 1];
    assert_int_equal(profile->stacks[last->stack].is.state, BLOCKED);
    assert_int_equal(last->time_ns, profile->info.end_ns - 1);
}
