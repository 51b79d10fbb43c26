/* SPDX-License-Identifier: MIT */
/* Processes that begin to run Python while they are profiled. This program's path must not have
 * that word, or the library would expect it. */
#include "support/runtimes.h"

#include <dlfcn.h>
#include <sys/resource.h>

/* These make a buffer that holds all the faults of Python's start, however late it is read. */
#define EACH_DEEP_FAULT                                                                            \
    .event = "page-faults", .sample_period = 1, .stack_bytes = 1 << 20, .memory_budget = 1 << 30

static const char *library_path;

/* Each call takes some page faults in the function `fill`. */
static void run_python_here(__attribute__((unused)) long unused) {
    void *library = dlopen(library_path, RTLD_NOW | RTLD_GLOBAL);
    must(library != NULL);
    void (*start_python_here)(int) = NULL;
    int (*run)(const char *) = NULL;
    *(void **)&start_python_here = dlsym(library, "Py_InitializeEx");
    *(void **)&run = dlsym(library, "PyRun_SimpleString");
    start_python_here(0);
    must(run("def fill(): kept.append(b'x' * 200000)\n"
             "kept = globals().get('kept', [])\n"
             "fill()") == 0);
}

static uint64_t samples_in_fill(struct perfattach_profiler *profiler) {
    struct profile *profile = take(profiler);
    uint64_t samples = 0;
    for (uint32_t i = 0; i < profile->info.stacks; i++) {
        const struct stack *stack = &profile->stacks[i];
        samples += strncmp(source_frames(stack), "fill <string>:1", 15) == 0 ? stack->is.count : 0;
    }
    discard(profile);
    return samples;
}

TEST(a_process_that_was_native_has_frames_from_its_first_python_on) {
    use_source(PERFATTACH_SOURCE_BPF);
    library_path = libpython();
    struct target *process = spawn_process(NULL);
    struct perfattach_profiler *profiler =
        start_profiler(PROFILER(OF_PROCESS(id_of(process)), EACH_DEEP_FAULT));
    /* That is enough for BPF to stop looking for runtimes. */
    for (int round = 0; round < 3; round++) {
        run_on(process, touch, 100);
        assert_samples(take(profiler), 100, TOUCHED);
    }
    run_on(process, run_python_here, 0);
    assert_true(samples_in_fill(profiler) >= 100000U / (unsigned)getpagesize());
}

static void profile_own_python(__attribute__((unused)) void *unused) {
    struct perfattach_profiler *profiler = start_profiler(PROFILER(OF_THREAD(0), EACH_DEEP_FAULT));
    run_python_here(0);
    assert_true(has_note(take(profiler), "only just begun to run Python"));
    wait_until((run_python_here(0), samples_in_fill(profiler) > 0));
    run_python_here(0);
    assert_false(has_note(take(profiler), "only just begun to run Python"));
}

static void profile_python_that_was_loaded(__attribute__((unused)) void *unused) {
    const char *copy = text("%s/libsnake.so", make_scratch_folder());
    copy_file(library_path, copy);
    library_path = copy;
    assert_non_null(dlopen(copy, RTLD_NOW | RTLD_GLOBAL));
    struct perfattach_profiler *profiler = start_profiler(PROFILER(OF_THREAD(0), EACH_DEEP_FAULT));
    run_python_here(0);
    assert_true(samples_in_fill(profiler) > 0);
}

static void profile_own_python_without_descriptors(__attribute__((unused)) void *unused) {
    enum { LIMIT = 256 };
    assert_return_code(setrlimit(RLIMIT_NOFILE, &(struct rlimit){LIMIT, LIMIT}), errno);
    struct perfattach_profiler *profiler = start_profiler(
        PROFILER(OF_THREAD(0), EACH_DEEP_FAULT, .flags = PERFATTACH_PROFILE_USER_ONLY));
    /* Python opens files as it starts, when the load must not take the last descriptors. */
    assert_ok(perfattach_profiler_stop(profiler, &failure));
    run_python_here(0);
    int taken[LIMIT];
    int count = 0;
    while ((taken[count] = dup(STDERR_FILENO)) >= 0) {
        count++;
    }
    for (int spare = 0; spare < 10; spare++) {
        close(taken[--count]);
    }
    assert_ok(perfattach_profiler_start(profiler, &failure));
    wait_until((run_python_here(0), has_note(take(profiler), "Python frames and Go labels are")));
    while (count > 0) {
        close(taken[--count]);
    }
    wait_until((run_python_here(0), samples_in_fill(profiler) > 0));
}

TEST(a_late_load_that_fails_gives_a_note_and_is_tried_again) {
    use_source(PERFATTACH_SOURCE_BPF);
    library_path = libpython();
    run_in_child(profile_own_python_without_descriptors, NULL);
}

TEST(an_interpreter_under_any_name_is_found_at_the_open) {
    use_source(PERFATTACH_SOURCE_BPF);
    library_path = libpython();
    run_in_child(profile_python_that_was_loaded, NULL);
}

TEST(a_process_that_profiles_itself_gets_frames_once_it_runs_python) {
    use_source(PERFATTACH_SOURCE_BPF);
    library_path = libpython();
    run_in_child(profile_own_python, NULL);
}
