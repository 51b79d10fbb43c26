/* SPDX-License-Identifier: MIT */
/* Names from the jitdump of a small JIT. Each of its faults is a sample, so shares are exact. */
#include "support/waits.h"

#include <sys/stat.h>

#define JIT BUILD_FOLDER "/bin/worker_jitdump"
#define IN(name) TOUCHED, .through = (name)

static const char *dump_path;

static struct worker *start_jit_of_version(int version) {
    const char *folder = make_scratch_folder();
    struct worker *jit = start_worker(JIT);
    ask(jit, "open %d %s", version, folder);
    dump_path = text("%s/jit-%d.dump", folder, jit->pid);
    return jit;
}

static struct worker *start_jit(void) {
    return start_jit_of_version(1);
}

/* Returns once the samples have been matched with the code in memory. */
static void run(struct worker *jit, struct perfattach_profiler *profiler, int slot) {
    const uint64_t before = progress_of(profiler).reported;
    ask(jit, "run %d %d", slot, TOUCHES);
    wait_until(progress_of(profiler).reported >= before + TOUCHES);
}

static const struct profile *profile_slot(struct worker *jit, int slot) {
    struct perfattach_profiler *profiler = watch_faults(jit->pid, 0);
    ask(jit, "run %d %d", slot, TOUCHES);
    const struct profile *profile = take(profiler);
    close_profiler(profiler);
    return profile;
}

static uint32_t count_stacks(const struct profile *profile, const char *function) {
    uint32_t count = 0;
    for (uint32_t i = 0; i < profile->info.stacks; i++) {
        count += matches(&profile->stacks[i], &(struct pattern){IN(function)});
    }
    return count;
}

TEST_SOURCES(code_that_is_replaced_and_moved_is_reported_as_50_30_and_20_percent) {
    struct worker *jit = start_jit();
    struct perfattach_profiler *profiler = watch_faults(jit->pid, 0);
    ask(jit, "turns 5");
    const struct profile *profile = take(profiler);
    assert_samples(profile, 25, IN("share_50"));
    assert_samples(profile, 15, IN("share_30"));
    assert_samples(profile, 10, IN("share_20"));
}

TEST_SOURCES(code_from_before_the_profiler_has_lines_and_stays_one_frame) {
    struct worker *jit = start_jit();
    ask(jit, "load 0 stale");
    ask(jit, "load 0 steady");
    struct perfattach_profiler *profiler = watch_faults(jit->pid, 0);
    run(jit, profiler, 0);
    ask(jit, "load 1 other");
    run(jit, profiler, 0);
    end_worker(jit);
    const struct profile *profile = take(profiler);
    assert_samples(profile, 2L * TOUCHES, IN("steady"));
    assert_int_equal(count_stacks(profile, "steady"), 1);
    const struct stack *stack = stack_in(profile, IN("steady"));
    assert_string_equal(stack->leaf[1].source_file, "toy.src");
    assert_int_equal(stack->leaf[1].line, 7);
    assert_int_equal(stack->is.end, PERFATTACH_STACK_COMPLETE);
}

TEST_SOURCES(code_whose_record_is_held_back_never_gets_the_older_name) {
    struct worker *jit = start_jit();
    ask(jit, "load 0 older");
    ask(jit, "buffer 1");
    ask(jit, "load 0 newer");
    struct perfattach_profiler *profiler = watch_faults(jit->pid, 0);
    run(jit, profiler, 0);
    const struct profile *profile = take(profiler);
    assert_string_equal(stack_in(profile, TOUCHED)->leaf[1].function, "");
    assert_samples(profile, 0, IN("older"));
    assert_true(has_note(profile, "held back"));

    run(jit, profiler, 0);
    ask(jit, "buffer 0");
    end_worker(jit);
    assert_samples(take(profiler), TOUCHES, IN("newer"));
}

TEST_SOURCES(a_containers_dump_comes_before_its_perf_map) {
    struct worker *jit = start_contained(JIT, CLONE_NEWNS | CLONE_NEWPID, NULL);
    ask(jit, "cover 0 /tmp");
    ask(jit, "open 1 /tmp");
    ask(jit, "load 0 from_dump");
    ask(jit, "buffer 1");
    ask(jit, "load 1 held_back");
    write_file(text("/proc/%d/root/tmp/perf-1.map", jit->pid),
               text("%x %x from_map\n", JIT_ADDRESS, 2 * JIT_SLOT_SIZE));
    let_ticks_pass();
    assert_samples(profile_slot(jit, 0), TOUCHES, IN("from_dump"));
    assert_samples(profile_slot(jit, 1), TOUCHES, IN("from_map"));
}

TEST_SOURCES(a_forked_child_has_the_names_of_the_code_that_it_inherited) {
    struct worker *jit = start_jit();
    ask(jit, "load 0 inherited");
    let_ticks_pass();
    struct perfattach_profiler *profiler = watch_faults(jit->pid, PERFATTACH_PROFILE_CHILDREN);
    ask(jit, "fork");
    ask(jit, "run 0 %d", TOUCHES);
    const struct profile *profile = take(profiler);
    assert_samples(profile, TOUCHES, IN("inherited"));
    assert_int_not_equal(stack_in(profile, IN("inherited"))->is.pid, jit->pid);
}

TEST_SOURCES(a_wait_below_generated_code_has_its_name) {
    struct worker *jit = start_jit();
    ask(jit, "load 0 waiter");
    ask(jit, "wait 0");
    struct perfattach_profiler *profiler = start_profiler(PROFILER(OF_PROCESS(jit->pid), WALL));
    wait_until(seconds_in(take(profiler), BLOCKED, .through = "waiter") > 0);
}

TEST(an_unknown_version_gives_no_names_and_a_note) {
    use_source(PERFATTACH_SOURCE_RING);
    struct worker *jit = start_jit_of_version(2);
    ask(jit, "load 0 unknown");
    const struct profile *profile = profile_slot(jit, 0);
    assert_samples(profile, TOUCHES, IN("main"));
    assert_samples(profile, 0, IN("unknown"));
    assert_true(has_note(profile, "only version 1 of jitdump"));
}

TEST(a_deleted_dump_is_read_through_its_mapping) {
    require(NEEDS_MOUNTS);
    use_source(PERFATTACH_SOURCE_RING);
    struct worker *jit = start_jit();
    assert_return_code(unlink(dump_path), errno);
    ask(jit, "load 0 deleted");
    assert_samples(profile_slot(jit, 0), TOUCHES, IN("deleted"));
}

TEST(a_dump_is_read_only_if_its_process_may_read_it) {
    require(NEEDS_ROOT);
    use_source(PERFATTACH_SOURCE_RING);
    struct worker *jit = start_jit();
    ask(jit, "load 0 secret");
    ask(jit, "user 65534");
    assert_return_code(chmod(dump_path, 0644), errno);
    assert_samples(profile_slot(jit, 0), TOUCHES, IN("secret"));
    assert_return_code(chmod(dump_path, 0600), errno);
    const struct profile *profile = profile_slot(jit, 0);
    assert_samples(profile, 0, IN("secret"));
    assert_true(has_note(profile, "may not read"));
}

/* The namespace is for this process's children. */
static void profile_with_shifted_clock(void *folder) {
    assert_return_code(unshare(CLONE_NEWTIME), errno);
    write_file("/proc/self/timens_offsets", "monotonic -3 500\n");
    struct worker *jit = start_worker(JIT);
    ask(jit, "open 1 %s", (const char *)folder);
    struct perfattach_profiler *profiler = watch_faults(jit->pid, 0);
    ask(jit, "turns 2");
    assert_samples(take(profiler), 6, IN("share_30"));
}

TEST(the_offset_of_a_time_namespace_is_left_out) {
    require(NEEDS_MOUNTS);
    use_source(PERFATTACH_SOURCE_RING);
    if (access("/proc/self/ns/time", F_OK) != 0) {
        skip();
    }
    wait_until(seconds_now() > 4);
    run_in_child(profile_with_shifted_clock, (void *)make_scratch_folder());
}

TEST(the_symbolizer_names_the_code_that_is_there_at_each_call) {
    struct worker *jit = start_jit();
    struct perfattach_symbolizer *symbolizer = NULL;
    assert_ok(perfattach_symbolizer_open(NULL, &symbolizer, &failure));
    const struct perfattach_name_opts opts = {.size = sizeof opts, .pid = jit->pid};
    const uint64_t address = JIT_ADDRESS + 4;
    for (int i = 0; i < 2; i++) {
        ask(jit, "load 0 version_%d", i);
        struct perfattach_names *names = NULL;
        struct perfattach_frame frames[1];
        assert_ok(perfattach_symbolizer_name(symbolizer, &address, 1, &opts, &names, &failure));
        assert_int_equal(perfattach_names_get_frames(names, INTO(frames), NULL), 1);
        assert_string_equal(frames[0].function, text("version_%d", i));
        assert_int_equal(frames[0].line, 7);
        perfattach_names_close(names);
    }
    perfattach_symbolizer_close(symbolizer);
}
