/* SPDX-License-Identifier: MIT */
/* Many stacks, many takes and huge files: every sample is accounted for, and memory is bounded. */
#include "support/profiles.h"

#include <malloc.h>

enum { MIB = 1 << 20 };

#ifdef __SANITIZE_ADDRESS__
/* It is ten times as slow. */
enum { PATHS = 6000, TAKES = 15 };

size_t __sanitizer_get_current_allocated_bytes(void);
#define heap_in_use __sanitizer_get_current_allocated_bytes
#else
enum { PATHS = 50000, TAKES = 150 };

static size_t heap_in_use(void) {
    const struct mallinfo2 heap = mallinfo2();
    return heap.uordblks + heap.hblkhd;
}
#endif

static long status_kib(const char *field) {
    return strtol(strstr(read_file("/proc/self/status"), field) + strlen(field), NULL, 10);
}

/* These two come first, while the allocator has no free pages that would hide a rise. */
TEST_SOURCES(one_huge_binary_is_named_within_the_budget) {
    enum { BUDGET = 4 * MIB };
    struct worker *worker = start_worker(FIXTURES "/worker_huge");
    struct perfattach_profiler *profiler =
        start_profiler(PROFILER(OF_PROCESS(worker->pid), EACH_FAULT, .memory_budget = BUDGET));
    (void)malloc_trim(0);
    write_file("/proc/self/clear_refs", "5"); /* Resets the peak. */
    const long before = status_kib("VmRSS:");
    ask(worker, "touch %d", TOUCHES);
    wait_until(progress_of(profiler).reported >= TOUCHES);
    assert_in_range(progress_of(profiler).memory, 1, BUDGET);
    assert_samples(take(profiler), TOUCHES, TOUCHED, .through = "main");
    const long peak = status_kib("VmHWM:");
    /* A sanitizer holds on to what is freed. */
#ifndef __SANITIZE_ADDRESS__
    assert_in_range(peak, 0, before + (BUDGET / 1024));
#endif
    print_message("the peak rose by %ld KiB\n", peak - before);
}

TEST_SOURCES(a_full_table_and_its_take_stay_within_the_budget) {
    enum { BUDGET = 16 * MIB, BATCH = 100 };
    struct worker *worker = start_worker(WORKER);
    (void)malloc_trim(0);
    write_file("/proc/self/clear_refs", "5");
    const long before = status_kib("VmRSS:");
    struct perfattach_profiler *profiler =
        start_profiler(PROFILER(OF_PROCESS(worker->pid), EACH_FAULT, .memory_budget = BUDGET,
                                .flags = PERFATTACH_PROFILE_SOURCE_LINES));
    for (int paths = 0; paths < PATHS; paths += BATCH) {
        ask(worker, "paths %d", BATCH);
        progress_of(profiler);
    }
    struct perfattach_profile *profile = NULL;
    assert_ok(perfattach_profiler_take(profiler, &profile, &failure));
    const long peak = status_kib("VmHWM:");
    struct perfattach_profile_info info;
    assert_ok(perfattach_profile_get_info(profile, &info, sizeof info, &failure));
    perfattach_profile_close(profile);
#ifndef __SANITIZE_ADDRESS__
    assert_true(info.lost_memory > 0);
    assert_in_range(peak, 0, before + (BUDGET / 1024));
#endif
    print_message("the peak rose by %ld KiB\n", peak - before);
}

static struct perf_set *faults;

/* The faults that the worker was not asked for. Each may add a sample and a stack. */
static uint64_t stray_faults(void) {
    assert_faults(exact_total(faults, 0), 2L * PATHS);
    return exact_total(faults, 0) - (2L * PATHS);
}

static struct perfattach_profiler *watch_paths(struct worker **worker, uint64_t budget) {
    *worker = start_worker(WORKER);
    ask(*worker, "paths 1");
    faults = count_faults((*worker)->pid);
    return start_profiler(PROFILER(OF_PROCESS((*worker)->pid), EACH_FAULT, .memory_budget = budget,
                                   .flags = PERFATTACH_PROFILE_FRAME_POINTERS));
}

static uint64_t samples_so_far(struct perfattach_profiler *profiler) {
    const struct perfattach_profiler_info info = progress_of(profiler);
    return info.reported + info.lost;
}

/* At the collector's pace, so that the kernel's buffer loses nothing. */
static const struct profile *profile_paths(uint64_t budget, long batch) {
    struct worker *worker = NULL;
    struct perfattach_profiler *profiler = watch_paths(&worker, budget);
    for (long paths = batch; paths <= PATHS; paths += batch) {
        ask(worker, "paths %ld", batch);
        wait_until(samples_so_far(profiler) >= 2 * (uint64_t)paths);
        assert_in_range(progress_of(profiler).memory, 1, budget);
    }
    const struct profile *profile = take(profiler);
    stop(faults);
    assert_int_equal(profile->info.taken, exact_total(faults, 0));
    assert_int_equal(profile->info.lost_buffer, 0);
    assert_in_range(stack_in(profile, .through = "touch_hot")->is.count, PATHS,
                    PATHS + stray_faults());

    ask(worker, "paths %ld", batch);
    assert_samples(take(profiler), batch, TOUCHED, .through = "touch_cold");
    return profile;
}

TEST_SOURCES(fifty_thousand_call_paths_are_as_many_stacks) {
    const struct profile *profile = profile_paths(128L * MIB, 500);
    assert_in_range(profile->info.stacks, PATHS + 1, PATHS + 1 + stray_faults());
}

TEST_SOURCES(past_the_budget_new_stacks_are_lost_and_hot_ones_survive) {
    assert_in_range(profile_paths(MIB, 20)->info.lost_memory, PATHS / 2, PATHS - 100);
}

TEST_SOURCES(takes_while_sampling_neither_drop_nor_double_a_sample) {
    struct worker *worker = NULL;
    struct perfattach_profiler *profiler = watch_paths(&worker, 0);
    uint64_t taken = 0;
    uint64_t lost = 0;
    uint64_t hot = 0;
    uint64_t stacks = 0;
    uint64_t stacks_due = 0;
    tell(worker, text("paths %d", PATHS));
    for (bool is_last = false; !is_last;) {
        is_last = has_finished(worker, 1);
        struct profile *profile = take(profiler);
        taken += profile->info.taken;
        lost += profile->info.lost;
        const uint64_t hot_now = samples_in(profile, .through = "touch_hot");
        stacks += profile->info.stacks;
        stacks_due += profile->info.reported - hot_now + (hot_now > 0);
        hot += hot_now;
        discard(profile);
    }
    const uint64_t strays = stray_faults();
    assert_int_equal(taken, exact_total(faults, 0));
    assert_in_range(stacks, stacks_due - strays, stacks_due + strays);
    assert_in_range(hot, lost < PATHS ? PATHS - lost : 1, PATHS + strays);
}

static void churn(struct worker *worker, struct perfattach_profiler *profiler, int takes) {
    for (int i = 0; i < takes; i++) {
        ask(worker, "run 2 paths 5");
        ask(worker, "library 1 %s", i % 2 ? PLUGIN : TWIN_PLUGIN);
        struct profile *profile = take(profiler);
        assert_true(samples_in(profile, .through = "touch_cold") > 0);
        discard(profile);
    }
}

TEST_SOURCES(memory_and_descriptors_stay_flat_over_many_takes_and_processes) {
    struct worker *worker = start_worker(WORKER);
    struct perfattach_profiler *profiler = watch_faults(worker->pid, PERFATTACH_PROFILE_CHILDREN);
    churn(worker, profiler, 10);
    const size_t heap = heap_in_use();
    const int fds = count_fds();
    churn(worker, profiler, TAKES);
    /* The BPF source follows all the machine's processes until it stops, and we cannot foresee
     * them. Otherwise what is known of a process outlasts it for a moment. */
    if (tested_source == PERFATTACH_SOURCE_BPF) {
        assert_ok(perfattach_profiler_stop(profiler, &failure));
    }
    wait_until((discard(take(profiler)), heap_in_use() <= heap + 16384));
    assert_in_range(count_fds(), 0, fds);
}

TEST_SOURCES(a_copy_that_the_budget_has_shortened_comes_with_the_budget_that_would_do) {
    struct worker *worker = start_worker(LEAN_WORKER);
    struct perfattach_profiler *profiler = start_profiler(
        PROFILER(OF_PROCESS(worker->pid), .sample_hz = 999, .memory_budget = 1 << 20));
    wait_until((ask(worker, "deep 50"), has_note(take(profiler), "room to copy only")));
    const char before_number[] = "raise the memory budget to ";
    assert_says(before_number);
    const uint64_t mebibytes =
        strtoul(strstr(failure.message, before_number) + strlen(before_number), NULL, 10);
    const struct perfattach_profiler_opts *opts =
        PROFILER(OF_PROCESS(worker->pid), .sample_hz = 999, .memory_budget = mebibytes << 20);
    require(NEEDS_ROOT); /* for the locked memory */
    assert_true(progress_of(open_profiler(opts)).stack_bytes >= 65528);
}
