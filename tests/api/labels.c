/* SPDX-License-Identifier: MIT */
/* A sample has the labels that its thread had at that moment. */
#include "support/waits.h"

#include <fcntl.h>
#include <pthread.h>
#include <sched.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <time.h>

static uint64_t replace_labels(uint64_t id) {
    uint64_t previous = 1;
    assert_ok(perfattach_labels_apply(id, &previous, &failure));
    return previous;
}

static void set_replace_and_clear(void) {
    const uint64_t cart = open_labels("tenant", "7", "endpoint", "/cart");
    uint64_t search = 0;
    const struct perfattach_label label = {"endpoint", "/search"};
    assert_ok(perfattach_labels_open(&label, 1, sizeof label, &search, &failure));
    /* Labels from before the profiler count too. */
    assert_int_equal(replace_labels(cart), 0);
    struct perfattach_profiler *profiler = watch_own_faults();
    touch(11);
    assert_int_equal(replace_labels(search), cart);
    touch(12);
    assert_int_equal(replace_labels(0), search);
    perfattach_labels_close(search);
    touch(13);
    const struct profile *profile = take(profiler);
    assert_samples(profile, 11, TOUCHED, .labels = "endpoint=/cart,tenant=7");
    assert_samples(profile, 12, TOUCHED, .labels = "endpoint=/search");
    assert_samples(profile, 13, TOUCHED, .labels = "");
    assert_no_lost_labels(profile);
}

TEST_SOURCES(labels_are_set_replaced_and_cleared) {
    set_replace_and_clear();
}

TEST(an_ordinary_user_has_labels) {
    run_as_user(set_replace_and_clear);
}

static void *touch_with_labels(void *id) {
    touch(5);
    apply_labels(*(long *)id);
    touch(6);
    return NULL;
}

TEST(each_thread_has_its_own_also_once_it_has_ended) {
    long theirs = (long)open_labels("thread", "new");
    struct perfattach_profiler *profiler = watch_faults(0, 0);
    apply_labels((long)open_labels("thread", "first"));
    pthread_t thread;
    must(pthread_create(&thread, NULL, touch_with_labels, &theirs) == 0);
    pthread_join(thread, NULL);
    touch(7);
    apply_labels(0);
    const struct profile *profile = take(profiler);
    assert_samples(profile, 5, TOUCHED, .labels = "");
    assert_samples(profile, 6, TOUCHED, .labels = "thread=new");
    assert_samples(profile, 7, TOUCHED, .labels = "thread=first");
}

static void use_parents_set(void *id) {
    struct perfattach_profiler *profiler = watch_own_faults();
    touch(3);
    assert_int_equal(replace_labels(*(uint64_t *)id), 0);
    touch(4);
    const struct profile *profile = take(profiler);
    assert_samples(profile, 3, TOUCHED, .labels = "");
    assert_samples(profile, 4, TOUCHED, .labels = "made=before the fork");
}

TEST(a_forked_child_has_the_sets_but_starts_with_no_labels) {
    use_source(PERFATTACH_SOURCE_RING);
    uint64_t id = open_labels("made", "before the fork");
    replace_labels(id);
    run_in_child(use_parents_set, &id);
    assert_int_equal(replace_labels(0), id);
}

static void rerun_in_time_namespace(void *offset) {
    const int offsets =
        unshare(CLONE_NEWTIME) == 0 ? open("/proc/self/timens_offsets", O_WRONLY) : -1;
    assert_true(dprintf(offsets, "monotonic %s", (char *)offset) > 0);
    const pid_t child = fork();
    if (child == 0) {
        dup2(open("/dev/null", O_WRONLY), STDOUT_FILENO);
        dup2(STDOUT_FILENO, STDERR_FILENO);
        setenv("TEST_FILTER", "labels_are_set_replaced_and_cleared_ring", 1);
        execl("/proc/self/exe", "test_labels", NULL);
        _exit(1);
    }
    int status = -1;
    waitpid(child, &status, 0);
    assert_int_equal(status, 0);
    close(offsets);
}

TEST(a_time_namespace_does_not_shift_them) {
    require(NEEDS_MOUNTS);
    run_in_child(rerun_in_time_namespace, "86400 5");
    run_in_child(rerun_in_time_namespace, "-1 0");
}

TEST_SOURCES(a_wait_has_the_labels_that_it_began_with) {
    struct target *thread = spawn_thread(NULL);
    const pid_t tid = id_of(thread);
    const long labels[] = {(long)open_labels("wait", "over"), (long)open_labels("wait", "goes on")};
    struct perfattach_profiler *profiler = start_profiler(PROFILER(OF_THREAD(tid), WALL));
    for (size_t i = 0; i < LENGTH(labels); i++) {
        run_on(thread, apply_labels, labels[i]);
        wait_until(strtol(read_file(text("/proc/%d/syscall", tid)), NULL, 10) == SYS_futex);
        /* This has the ring source poll. */
        usleep(100000);
        progress_of(profiler);
        usleep(100000);
    }
    const struct profile *profile = take(profiler);
    assert_true(seconds_in(profile, BLOCKED, .through = "serve", .labels = "wait=over") > 0.15);
    assert_true(seconds_in(profile, BLOCKED, .through = "serve", .labels = "wait=goes on") > 0.15);
    assert_close(seconds_in(profile, ANY_STATE, .tid = tid), duration_of(profile), 1e-5);
}

TEST(they_stay_text_and_cannot_pose_as_the_callers) {
    use_source(PERFATTACH_SOURCE_RING);
    struct perfattach_profiler *profiler = open_profiler(PROFILER(OF_THREAD(0), EACH_FAULT));
    assert_ok(perfattach_profiler_label_namespace(profiler, mount_namespace_of(getpid()), "pod",
                                                  "real", &failure));
    apply_labels((long)open_labels("pod", "forged", "a\n", "first", "a\t", "\"\x1b\xff"));
    assert_ok(perfattach_profiler_start(profiler, &failure));
    touch(3);
    const struct profile *profile = take(profiler);
    assert_samples(profile, 3, TOUCHED, .labels = "a?=\"??,pod=real");
    assert_non_null(strstr(rendered(profile, PERFATTACH_FORMAT_JSON),
                           "\"labels\":{\"a?\":\"\\\"??\",\"pod\":\"real\"}"));
    profiler = start_profiler(
        PROFILER(OF_THREAD(0), EACH_FAULT, .flags = PERFATTACH_PROFILER_OPT_NO_LABELS));
    touch(3);
    apply_labels(0);
    assert_samples(take(profiler), 3, TOUCHED, .labels = "");
}

TEST(a_change_makes_no_more_syscalls_than_reading_the_clock) {
    require(NEEDS_TRACEPOINTS);
    struct perf_set *calls = open_started("raw_syscalls:sys_enter", THREAD());
    const uint64_t id = open_labels("a", "b");
    const uint64_t at_start = exact_total(calls, 0);
    const uint64_t before = exact_total(calls, 0);
    for (int i = 0; i < 1000; i++) {
        seconds_now();
    }
    const uint64_t between = exact_total(calls, 0);
    for (int i = 0; i < 500; i++) {
        apply_labels((long)id);
        apply_labels(0);
    }
    /* A read of the set may poll too, with a few syscalls. */
    assert_true(exact_total(calls, 0) - between <= between - before + 50);
    assert_true(before > at_start);
}

TEST(bad_sets_are_refused) {
    static char long_text[PERFATTACH_LABELS_MAX_BYTES + 1];
    memset(long_text, 'x', PERFATTACH_LABELS_MAX_BYTES);
    static struct perfattach_label labels[PERFATTACH_LABELS_MAX_COUNT + 1];
    uint64_t id = 1;
#define OPEN(count) perfattach_labels_open(labels, count, sizeof *labels, &id, &failure)
    assert_refused(OPEN(1), INVALID_ARGUMENT);
    assert_int_equal(id, 0);
    assert_refused(OPEN(LENGTH(labels)), LIMIT);
    labels[0] = (struct perfattach_label){"", "value"};
    assert_refused(OPEN(1), INVALID_ARGUMENT);
    assert_says("empty");
    labels[0] = (struct perfattach_label){"k", long_text};
    assert_refused(OPEN(1), LIMIT);
    labels[0].value++;
    assert_ok(OPEN(1));
    perfattach_labels_close(id);
    perfattach_labels_close(id);
    perfattach_labels_close(0);
    assert_refused(perfattach_labels_open(NULL, 1, sizeof *labels, &id, &failure),
                   INVALID_ARGUMENT);
    assert_refused(perfattach_labels_open(labels, 1, 0, &id, &failure), INVALID_ARGUMENT);
    assert_refused(perfattach_labels_open(labels, 1, sizeof *labels, NULL, &failure),
                   INVALID_ARGUMENT);
}
