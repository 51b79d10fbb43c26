/* SPDX-License-Identifier: MIT */
/* What one target uses up is not taken from the others. */
#include "support/profiles.h"

#include <sys/resource.h>

static void run_many_libraries(void *folder) {
    enum { LIBRARIES = 100 };
    assert_return_code(setrlimit(RLIMIT_NOFILE, &(struct rlimit){100, 100}), errno);
    struct worker *worker = start_worker(WORKER);
    struct perfattach_profiler *profiler = watch_faults(worker->pid, PERFATTACH_PROFILE_CHILDREN);
    for (int i = 0; i < LIBRARIES; i++) {
        ask(worker, "library 1 %s", copy_file(PLUGIN, text("%s/%d.so", (char *)folder, i)));
        progress_of(profiler);
    }
    ask(worker, "run 1 library %d %s", TOUCHES, TWIN_PLUGIN);
    const struct profile *profile = take(profiler);
    assert_samples(profile, LIBRARIES, TOUCHED);
    assert_samples(profile, TOUCHES, TOUCHED_IN_TWIN);
}

TEST_SOURCES(more_files_than_there_are_descriptors_for_are_all_named) {
    require(NEEDS_MOUNTS);
    run_in_child(run_many_libraries, (void *)make_scratch_folder());
}

TEST_SOURCES(cgroups_that_are_gone_by_the_first_look_keep_their_paths) {
    enum { CGROUPS = 200 };
    const char *parent = make_cgroup(NULL);
    struct target *process = spawn_in(parent);
    run_on(process, touch, 1);
    struct perfattach_profiler *profiler = start_profiler(
        PROFILER(OF_CGROUP(parent), EACH_FAULT, .flags = PERFATTACH_PROFILE_FRAME_POINTERS));
    for (int i = 0; i < CGROUPS; i++) {
        const char *cgroup = make_named_cgroup(parent, text("%d", i));
        move_to_cgroup(cgroup, id_of(process));
        run_on(process, touch, 1);
        move_to_cgroup(parent, id_of(process));
        assert_return_code(rmdir(cgroup), errno);
    }
    const struct profile *profile = take(profiler);
    for (int i = 0; i < CGROUPS; i++) {
        assert_samples(profile, 1, TOUCHED, .cgroup = text("%s/%d", cgroup_path(parent), i));
    }
}

TEST_SOURCES(short_threads_do_not_crowd_samples_out) {
    enum { THREADS = 20000, BATCH = 100 };
    struct worker *worker = start_worker(WORKER);
    struct perfattach_profiler *profiler =
        start_profiler(PROFILER(OF_PROCESS(worker->pid), EACH_FAULT, .memory_budget = 8 << 20,
                                .flags = PERFATTACH_PROFILE_FRAME_POINTERS));
    for (int i = 0; i < THREADS; i += BATCH) {
        ask(worker, "threads %d", BATCH);
        progress_of(profiler);
    }
    const struct profile *profile = take(profiler);
    assert_samples(profile, THREADS, TOUCHED, .pid = worker->pid);
    assert_true(has_note(profile, "no thread or process id"));
}
