/* SPDX-License-Identifier: MIT */
/* The labels of Go programs with C, of new ones and of unknown ones; and their shares. */
#include "support/go_workers.h"

#include <dlfcn.h>
#include <fcntl.h>
#include <sys/auxv.h>

TEST(frames_in_c_and_in_the_kernel_have_them) {
    const char *other = getenv("GO_WORKER_WITH_C");
    struct worker *worker = start_go(other ? other : FIXTURES "/worker_cgo", 0);
    struct perfattach_profiler *profiler = watch_go(worker);
    ask(worker, "labelled 10");
    const struct profile *profile = take(profiler);
    assert_samples(profile, 10, IN_GO, .labels = "endpoint=/cart,tenant=7");
    assert_samples(profile, 10, .leaf = "", .through = "main.touchWith",
                   .labels = "endpoint=/cart,tenant=7");

    profiler = start_profiler(PROFILER(OF_PROCESS(worker->pid), .sample_hz = 4999));
    wait_until((ask(worker, "labelled 1000"), samples_in(take(profiler), .through = "sys_madvise",
                                                         .labels = "endpoint=/search") > 0));
}

TEST(two_labels_split_the_time_70_to_30) {
    use_source(PERFATTACH_SOURCE_BPF);
    struct worker *worker = start_go(go_worker(), 0);
    struct perfattach_profiler *profiler =
        start_profiler(PROFILER(OF_PROCESS(worker->pid), .sample_hz = 4999));
    wait_until((ask(worker, "alternate 500"), progress_of(profiler).reported >= 8000));
    const struct profile *profile = take(profiler);
    const uint64_t cart = samples_in(profile, .through = "forCart");
    const uint64_t search = samples_in(profile, .through = "forSearch");
    assert_samples(profile, cart, .through = "forCart", .labels = "endpoint=/cart");
    assert_samples(profile, search, .through = "forSearch", .labels = "endpoint=/search");
    assert_close(100.0 * (double)cart / (double)(cart + search), 70, 3);
}

TEST(a_program_that_starts_later_lacks_only_its_first) {
    use_source(PERFATTACH_SOURCE_BPF);
    struct perfattach_profiler *profiler = watch_faults(0, PERFATTACH_PROFILE_CHILDREN);
    struct worker *worker = start_go(go_worker(), 0);
    const struct profile *first = take(profiler);
    assert_true(first->info.lost_labels > 0 && has_note(first, "the first of a Go program"));
    ask(worker, "labelled 10");
    assert_samples(take(profiler), 11, IN_GO, .labels = "endpoint=/search");
}

TEST(a_program_that_the_dynamic_loader_has_started_has_them) {
    use_source(PERFATTACH_SOURCE_BPF);
    Dl_info loader;
    assert_true(
        dladdr((void *)getauxval(AT_BASE), &loader)); /* NOLINT(performance-no-int-to-ptr) */
    const char *script = text("%s/start", make_scratch_folder());
    const int file = open(script, O_WRONLY | O_CREAT, 0700);
    assert_true(dprintf(file, "#!/bin/sh\nexec %s %s\n", loader.dli_fname, FIXTURES "/worker_cgo") >
                0);
    close(file);
    struct worker *worker = start_go(script, 0);
    struct perfattach_profiler *profiler = watch_go(worker);
    ask(worker, "labelled 1");
    assert_true(take(profiler)->info.lost_labels > 0);
    ask(worker, "labelled 10");
    assert_samples(take(profiler), 11, IN_GO, .labels = "endpoint=/search");
}

TEST(an_unknown_version_has_a_note_and_no_labels) {
    const char *copy = copy_file(go_worker(), text("%s/future", make_scratch_folder()));
    static char start[16 << 20];
    const int file = open(copy, O_RDWR);
    const ssize_t size = read(file, start, sizeof start);
    /* The runtime has the same words among its constants, but they are aligned only here. */
    const char *info = start;
    while (info < start + size && memcmp(info, "\xff Go buildinf:\x08", 15) != 0) {
        info += 16;
    }
    assert_int_equal(pwrite(file, "go1.99", 6, info + 33 - start), 6);
    close(file);
    struct worker *worker = start_go(copy, 0);
    struct perfattach_profiler *profiler = watch_go(worker);
    ask(worker, "labelled 3");
    const struct profile *profile = take(profiler);
    assert_samples(profile, 7, IN_GO, .labels = "");
    assert_true(has_note(profile, "unknown version of Go"));
}

TEST_SOURCES(a_program_that_never_sets_labels_gets_no_note) {
    struct worker *worker = start_worker(FIXTURES "/worker_go");
    struct perfattach_profiler *profiler = watch_faults(worker->pid, 0);
    ask(worker, "touch 3");
    assert_int_equal(take(profiler)->info.lost_labels, 0);
}
