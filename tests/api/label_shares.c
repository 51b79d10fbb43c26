/* SPDX-License-Identifier: MIT */
/* Labels that change every 100 microseconds split the time as the work does. */
#include "support/waits.h"

static volatile uint64_t progress;

/* The same work in each unit, of which ten take about 100 microseconds. */
__attribute__((noinline)) static void common_work(int units) {
    for (int i = 0; i < units * 4000; i++) {
        progress = (progress * 3) + 1;
    }
}

__attribute__((noinline)) static void for_cart(void) {
    common_work(14);
    progress++;
}

__attribute__((noinline)) static void for_search(void) {
    common_work(6);
    progress++;
}

static void alternate(uint64_t cart, uint64_t search) {
    for (int round = 0; round < 500; round++) {
        apply_labels((long)cart);
        for_cart();
        apply_labels((long)search);
        for_search();
    }
    apply_labels(0);
}

static void assert_split(uint32_t flags) {
    const uint64_t cart = open_labels("endpoint", "/cart");
    const uint64_t search = open_labels("endpoint", "/search");
    struct perfattach_profiler *profiler =
        start_profiler(PROFILER(OF_THREAD(0), SHORT_COPY, .sample_hz = 4999, .flags = flags));
    /* With so many, 3 points are over five standard deviations. */
    wait_until((alternate(cart, search), progress_of(profiler).reported >= 8000));
    const struct profile *profile = take(profiler);
    const double of_cart = seconds_in(profile, RUNNING, .labels = "endpoint=/cart");
    const double of_search = seconds_in(profile, RUNNING, .labels = "endpoint=/search");
    assert_close(100 * of_cart / (of_cart + of_search), 70, 3);
    print_message("%.1f%% is of the first label\n", 100 * of_cart / (of_cart + of_search));
    assert_samples(profile, samples_in(profile, .through = "for_cart"), .through = "for_cart",
                   .labels = "endpoint=/cart");
    assert_samples(profile, samples_in(profile, .through = "for_search"), .through = "for_search",
                   .labels = "endpoint=/search");
    assert_true(samples_in(profile, .through = "for_search") > 1000);
    assert_no_lost_labels(profile);
}

TEST_SOURCES(two_labels_split_the_cpu_time_70_to_30) {
    assert_split(PERFATTACH_PROFILE_USER_ONLY);
}

TEST_SOURCES(two_labels_split_the_running_time_of_a_wall_clock_profile) {
    assert_split(PERFATTACH_PROFILER_OPT_WALL);
}
