/* SPDX-License-Identifier: MIT */
/* What is sampled, and how it is counted and weighed. */
#include "support/profiles.h"

#include <time.h>

TEST_SOURCES(each_fault_while_it_runs_is_one_sample_in_one_profile) {
    struct worker *worker = start_worker(WORKER);
    struct perfattach_profiler *profiler =
        open_profiler(PROFILER(OF_PROCESS(worker->pid), EACH_FAULT));
    assert_false(progress_of(profiler).running);
    struct perf_set *faults = open_set("page-faults", PROCESS(.pid = worker->pid));
    ask(worker, "touch 1");
    const struct profile *empty = take(profiler);
    assert_int_equal(empty->info.taken, 0);
    assert_int_equal(empty->info.duration_ns, 0);

    for (int pages = 10; pages <= 20; pages += 10) {
        assert_ok(perfattach_profiler_start(profiler, &failure));
        assert_ok(perfattach_profiler_start(profiler, &failure));
        assert_true(progress_of(profiler).running);
        start(faults);
        ask(worker, "touch %d", pages);
        stop(faults);
        assert_ok(perfattach_profiler_stop(profiler, &failure));
        assert_ok(perfattach_profiler_stop(profiler, &failure));
        ask(worker, "touch 100");
    }
    const uint64_t due = exact_total(faults, 0);
    assert_int_equal(progress_of(profiler).reported, due);
    const struct profile *profile = take(profiler);
    assert_int_equal(profile->info.taken, due);
    assert_samples(profile, 30, TOUCHED, .through = "main", .comm = "worker", .file = WORKER,
                   .pid = worker->pid, .tid = worker->pid);
    assert_int_equal(profile->stacks->is.count, 30);
    assert_int_equal(profile->info.weight, due);
    assert_int_equal(profile->info.period, 1);
    assert_string_equal(profile->info.event, "page-faults");
    assert_string_equal(profile->info.unit, "");
    assert_false(profile->info.flags & PERFATTACH_PROFILE_WEIGHTED);
    assert_string_equal(profile->stacks->is.executable, WORKER);
    assert_int_equal(profile->stacks->is.mount_namespace, mount_namespace_of(worker->pid));
    assert_int_equal(profile->stacks->is.end, PERFATTACH_STACK_COMPLETE);
    assert_int_equal(take(profiler)->info.taken, 0);
}

TEST_SOURCES(a_burst_is_taken_in_full_even_where_it_is_lost) {
    struct worker *worker = start_worker(WORKER);
    ask(worker, "touch 1");
    struct perfattach_profiler *profiler =
        start_profiler(PROFILER(OF_PROCESS(worker->pid), EACH_FAULT, .memory_budget = 1 << 20));
    struct perf_set *faults = count_faults(worker->pid);
    for (int round = 0; round < 2; round++) {
        assert_ok(perf_set_reset(faults, &failure));
        ask(worker, "touch %d", PAGES);
        const struct profile *profile = take(profiler);
        assert_int_equal(profile->info.taken, exact_total(faults, 0));
        assert_in_range(samples_in(profile, TOUCHED) + profile->info.lost, PAGES,
                        profile->info.taken);
    }
}

TEST_SOURCES(a_c_program_is_reported_as_50_30_and_20_percent) {
    assert_shares(WORKER);
}

TEST_SOURCES(the_default_is_the_cpu_clock_at_49_hz) {
    struct worker *worker = start_worker(WORKER);
    struct perfattach_profiler *profiler = open_profiler(PROFILER(OF_PROCESS(worker->pid)));
    const time_t today = time(NULL);
    const double before_start = seconds_now();
    assert_ok(perfattach_profiler_start(profiler, &failure));
    const double after_start = seconds_now();
    wait_until((ask(worker, "compute 10000000"), progress_of(profiler).reported >= 3));
    const double before_stop = seconds_now();
    assert_ok(perfattach_profiler_stop(profiler, &failure));
    const double after_stop = seconds_now();

    const struct profile *profile = take(profiler);
    assert_string_equal(profile->info.event, "cpu-clock");
    assert_string_equal(profile->info.unit, "ns");
    assert_int_equal(profile->info.period, 1000000000 / 49);
    assert_int_equal(profile->info.weight, profile->info.reported * profile->info.period);
    assert_in_range(profile->info.time_ns / 1000000000, today - 1, time(NULL) + 1);
    assert_in_range(profile->info.duration_ns, (before_stop - after_start) * 1e9,
                    (after_stop - before_start) * 1e9);
    assert_int_equal(profile->info.stack_bytes, progress_of(profiler).stack_bytes);
    assert_in_range(profile->info.stack_bytes, tested_source == PERFATTACH_SOURCE_BPF ? 65536 : 1,
                    65536);
}

/* A sample that is taken in the kernel has the kernel's frames and the user's. */
static const struct stack *sample_in_kernel(uint32_t flags) {
    require(NEEDS_ROOT);
    struct worker *worker = start_worker(WORKER);
    struct perfattach_profiler *profiler = watch_faults(worker->pid, flags);
    ask(worker, "kernel %d", TOUCHES);
    const struct profile *profile = take(profiler);
    assert_samples(profile, flags == PERFATTACH_PROFILE_USER_ONLY ? 0 : TOUCHES,
                   .through = "vfs_read");
    assert_samples(profile, flags == PERFATTACH_PROFILE_KERNEL_ONLY ? 0 : TOUCHES,
                   .through = "read_zeros");
    assert_false(profile->info.flags & PERFATTACH_PROFILE_KERNEL_DROPPED);
    return profile->stacks;
}

TEST_SOURCES(a_stack_in_a_syscall_has_both_halves) {
    const struct stack *stack = sample_in_kernel(0);
    assert_string_equal(stack->frames->file, "[kernel]");
    assert_int_equal(stack->is.end, PERFATTACH_STACK_COMPLETE);
}

TEST_SOURCES(user_only_leaves_out_the_kernels_half) {
    assert_int_equal(sample_in_kernel(PERFATTACH_PROFILE_USER_ONLY)->is.kernel_frames, 0);
}

TEST_SOURCES(kernel_only_leaves_out_the_users_half) {
    assert_int_equal(sample_in_kernel(PERFATTACH_PROFILE_KERNEL_ONLY)->is.user_frames, 0);
}
