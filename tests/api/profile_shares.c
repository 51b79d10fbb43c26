/* SPDX-License-Identifier: MIT */
/* Work that the kernel's own way of sampling would give the wrong share. */
#include "support/profiles.h"

#include <sys/resource.h>

static uint64_t weight_through(const struct profile *profile, const char *function) {
    uint64_t weight = 0;
    for (uint32_t i = 0; i < profile->info.stacks; i++) {
        for (const struct perfattach_frame *frame = profile->stacks[i].frames; frame->function;
             frame++) {
            weight += strcmp(frame->function, function) == 0 ? profile->stacks[i].is.weight : 0;
        }
    }
    return weight;
}

static void assert_even(const struct profile *profile, const char *one, const char *other,
                        int points) {
    const uint64_t weight = weight_through(profile, one);
    const uint64_t both = weight + weight_through(profile, other);
    assert_true(both > profile->info.weight / 4 * 3);
    assert_in_range(100 * weight / both, 50 - points, 50 + points);
}

TEST_SOURCES(work_that_repeats_with_the_period_gets_its_share) {
    struct worker *worker = start_worker(WORKER);
    struct perfattach_profiler *profiler =
        start_profiler(PROFILER(OF_PROCESS(worker->pid), .sample_hz = 500, SHORT_COPY));
    ask(worker, "clock 1000");
    assert_even(take(profiler), "spend_even", "spend_odd", 20);
}

/* Each thread lives for half a period. */
TEST_SOURCES(short_threads_get_their_share) {
    struct worker *worker = start_worker(WORKER);
    struct perfattach_profiler *profiler =
        start_profiler(PROFILER(OF_PROCESS(worker->pid), .sample_hz = 97, SHORT_COPY));
    ask(worker, "short-threads 2000");
    assert_even(take(profiler), "spend_in_thread", "spend_in_main", 20);
}

TEST_SOURCES(an_event_that_is_no_clock_has_its_true_total_and_shares_at_a_rate) {
    struct worker *worker = start_worker(WORKER);
    struct perfattach_profiler *profiler =
        start_profiler(PROFILER(OF_PROCESS(worker->pid), .event = "page-faults", SHORT_COPY));
    struct perf_set *faults = count_faults(worker->pid);
    ask(worker, "halves 60000");
    const struct profile *profile = take(profiler);
    /* Until the collector gets a CPU, the ring has a period of 1 and may lose samples. */
    assert_in_range(profile->info.weight + profile->info.lost, exact_total(faults, 0) / 10 * 9,
                    exact_total(faults, 0));
    assert_even(profile, "touch_early", "touch_late", 10);
}

TEST_SOURCES(short_threads_get_their_share_of_an_event_that_is_no_clock) {
    struct worker *worker = start_worker(WORKER);
    struct perfattach_profiler *profiler = start_profiler(
        PROFILER(OF_PROCESS(worker->pid), .event = "page-faults", .sample_hz = 499, SHORT_COPY));
    ask(worker, "threads-of-60 600");
    assert_even(take(profiler), "touch_early", "touch_late", 15);
}

static void open_with_fewest_descriptors(void *pid) {
    struct rlimit limit;
    must(getrlimit(RLIMIT_NOFILE, &limit) == 0);
    limit.rlim_cur = count_fds();
    do {
        limit.rlim_cur++;
        must(setrlimit(RLIMIT_NOFILE, &limit) == 0);
    } while (try_profiler(PROFILER(OF_PROCESS(*(pid_t *)pid), EACH_FAULT)) == -EMFILE);
    assert_ok(try_profiler(PROFILER(OF_PROCESS(*(pid_t *)pid), EACH_FAULT)));
    assert_ok(
        try_profiler(PROFILER(OF_PROCESS(*(pid_t *)pid), .event = "page-faults", SHORT_COPY)));
    assert_ok(try_profiler(PROFILER(OF_PROCESS(*(pid_t *)pid), SHORT_COPY)));
}

TEST(further_periods_are_done_without_when_descriptors_are_short) {
    use_source(PERFATTACH_SOURCE_RING);
    run_in_child(open_with_fewest_descriptors, &start_worker(WORKER)->pid);
}

TEST_SOURCES(a_precise_event_is_sampled_at_its_own_address) {
    struct worker *worker = start_worker(WORKER);
    struct perfattach_profiler *profiler = start_profiler(PROFILER(
        OF_PROCESS(worker->pid), .event = "page-faults:pp", .sample_period = 1, SHORT_COPY));
    ask(worker, "touch %d", TOUCHES);
    assert_samples(take(profiler), TOUCHES, TOUCHED, .through = "main");
}
