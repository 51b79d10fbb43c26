/* SPDX-License-Identifier: MIT */
/* What an ordinary user can profile, and what it is told about the rest. */
#include "support/profiles.h"

#include <sys/resource.h>

/* The build's folder may be closed to the user, so the program is opened first. */
static const char *worker_path;

#define USER_TEST(name)                                                                            \
    static void name##_as_user(void);                                                              \
    TEST(name) {                                                                                   \
        worker_path = text("/proc/self/fd/%d", close_later(open(WORKER, O_RDONLY | O_CLOEXEC)));   \
        run_as_user(name##_as_user);                                                               \
    }                                                                                              \
    static void name##_as_user(void)

static void limit_locked_memory(rlim_t bytes) {
    assert_return_code(setrlimit(RLIMIT_MEMLOCK, &(struct rlimit){bytes, bytes}), errno);
}

static void profile_own_threads(void) {
    struct target *old_thread = spawn_thread(NULL);
    /* Unlike page faults, these do not come from the profiler's own work too. */
    struct perfattach_profiler *profiler = start_profiler(
        PROFILER(OF_PROCESS(0), .event = text("mem:%p:w", (const void *)&watched_word),
                 .sample_period = 1, SHORT_COPY));
    struct target *new_thread = spawn_thread(NULL);
    run_on(old_thread, write_watched_word, 11);
    run_on(new_thread, write_watched_word, 12);
    write_watched_word(13);
    const struct profile *profile = take(profiler);
    assert_samples(profile, 36, .leaf = "write_watched_word", .pid = getpid());
    assert_samples(profile, 11, .tid = id_of(old_thread));
    assert_samples(profile, 12, .tid = id_of(new_thread));
    assert_samples(profile, 13, .tid = gettid(), .through = "profile_own_threads");
    assert_int_equal(profile->info.source, PERFATTACH_SOURCE_RING);
    assert_int_equal(progress_of(profiler).source, PERFATTACH_SOURCE_RING);
    assert_true(profile->info.flags & PERFATTACH_PROFILE_KERNEL_DROPPED);
}

TEST(a_user_profiles_its_old_and_new_threads_through_the_ring) {
    require(NEEDS_BREAKPOINTS);
    run_as_user(profile_own_threads);
}

USER_TEST(a_user_profiles_a_command_within_64_kib_of_locked_memory) {
    limit_locked_memory(64 << 10);
    struct worker *worker = start_worker(worker_path);
    struct perfattach_profiler *profiler = start_profiler(
        PROFILER(OF_PROCESS(worker->pid), .sample_hz = 999, .flags = PERFATTACH_PROFILE_CHILDREN));
    const struct profile *profile = NULL;
    wait_until((ask(worker, "run 1 shares 100"), profile = take(profiler),
                samples_in(profile, .through = "spend_50") >= 3));
    assert_int_equal(stack_in(profile, .through = "spend_50")->is.end, PERFATTACH_STACK_COMPLETE);
    assert_in_range(profile->info.stack_bytes, 1024, 32768);
    assert_int_equal(profile->info.stack_bytes, progress_of(profiler).stack_bytes);
}

USER_TEST(time_that_led_to_no_sample_is_reported) {
    enum { THREADS = 5, MILLISECONDS = 10 };
    struct target *process = spawn_process(NULL);
    struct perfattach_profiler *profiler =
        start_profiler(PROFILER(OF_PROCESS(id_of(process)), .sample_period = 100000000000));
    const double began = seconds_now();
    for (int i = 0; i < THREADS; i++) {
        struct target *thread = spawn_thread(process);
        run_on(thread, spin, MILLISECONDS);
        end_target(thread);
    }
    const struct profile *profile = take(profiler);
    assert_int_equal(profile->info.taken, 0);
    assert_in_range(profile->info.unsampled, 900000L * THREADS * MILLISECONDS,
                    2 * (seconds_now() - began) * 1e9);
    assert_in_range(take(profiler)->info.unsampled, 0, profile->info.unsampled / 10);
}

USER_TEST(what_needs_privilege_is_refused_with_the_remedy) {
    assert_refused(try_profiler(NULL), PERMISSION);
    assert_says("CAP_PERFMON");
    assert_refused(try_profiler(PROFILER(OF_NAMESPACES)), PERMISSION);
    assert_says("CAP_BPF");
    assert_refused(try_profiler(PROFILER(OF_PROCESS(0), .flags = PERFATTACH_PROFILE_KERNEL_ONLY)),
                   PERMISSION);
    tested_source = PERFATTACH_SOURCE_BPF;
    assert_refused(try_profiler(PROFILER(OF_PROCESS(0))), PERMISSION);
    assert_says("CAP_BPF");
}
