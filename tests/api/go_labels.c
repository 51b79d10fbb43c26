/* SPDX-License-Identifier: MIT */
/* The labels of pprof.Do, read from outside. */
#include "support/go_workers.h"

#include <sys/syscall.h>

TEST(samples_have_their_goroutines_labels) {
    require(NEEDS_MOUNTS);
    struct worker *worker = start_go(go_worker(), CLONE_NEWPID);
    struct perfattach_profiler *profiler = watch_go(worker);
    ask(worker, "labelled 10");
    ask(worker, "touch 12");
    const struct profile *profile = take(profiler);
    assert_samples(profile, 10, IN_GO, .labels = "endpoint=/cart,tenant=7");
    assert_samples(profile, 11, IN_GO, .labels = "endpoint=/search");
    assert_samples(profile, 12, IN_GO, .labels = "");
    assert_no_lost_labels(profile);

    /* In an older Go, these are maps of several buckets, and some are in the middle of growing. */
    ask(worker, "labels-up-to 17");
    profile = take(profiler);
    const char *labels = "";
    for (int count = 1; count <= 16; count++) {
        labels = text("%s%s%c=%d", labels, count > 1 ? "," : "", 'a' + count - 1, count - 1);
        assert_samples(profile, 1, IN_GO, .labels = labels);
    }
    assert_samples(profile, 1, IN_GO, .labels = "");
    assert_true(profile->info.lost_labels > 0 && has_note(profile, "more than 16 labels"));

    ask(worker, "label-of-size 3072");
    ask(worker, "label-of-size 4096");
    ask(worker, "label-of-size 100000");
    profile = take(profiler);
    assert_samples(profile, 3, IN_GO);
    assert_samples(profile, 2, IN_GO, .labels = "");

    ask(worker, "absent-label 5");
    assert_samples(take(profiler), 5, IN_GO, .labels = "from=a constant");
}

TEST(a_wait_in_a_syscall_has_them) {
    require(NEEDS_OWN_BPF);
    use_source(PERFATTACH_SOURCE_BPF);
    struct worker *worker = start_go(go_worker(), 0);
    struct perfattach_profiler *profiler = start_profiler(PROFILER(OF_PROCESS(worker->pid), WALL));
    ask(worker, "nap 300");
    const char *in_read = text("%d ", SYS_read);
    const char *position = text("/proc/%d/syscall", worker->pid);
    wait_until(strncmp(read_file(position), in_read, strlen(in_read)) == 0);
    usleep(50000);
    const struct profile *profile = take(profiler);
    assert_true(seconds_in(profile, BLOCKED, .through = "Nanosleep", .labels = "wait=over") > 0.2);
    assert_true(seconds_in(profile, BLOCKED, .through = "Scanln", .labels = "wait=goes on") > 0);
}

TEST(without_bpf_a_note_says_what_is_missing) {
    use_source(PERFATTACH_SOURCE_RING);
    struct worker *worker = start_go(go_worker(), 0);
    struct perfattach_profiler *profiler = watch_faults(worker->pid, 0);
    ask(worker, "labelled 3");
    const struct profile *profile = take(profiler);
    assert_samples(profile, profile->info.reported, .labels = "");
    assert_int_equal(profile->info.lost_labels, profile->info.reported);
    assert_true(has_note(profile, "need the BPF source"));
}
