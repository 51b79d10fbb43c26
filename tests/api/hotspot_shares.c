/* SPDX-License-Identifier: MIT */
/* How Java's samples are shared out, and how many have their frames. */
#include "support/java.h"

TEST_SOURCES(a_java_program_is_reported_as_50_30_and_20_percent) {
    struct worker *worker = start_java("-Xbatch");
    ask(worker, "shares 300");
    assert_shares_of(worker);
}

TEST(an_interpreted_java_program_is_reported_as_50_30_and_20_percent) {
    require(NEEDS_COUNTING);
    assert_shares_of(start_java("-Xint"));
}

TEST(code_before_an_inlined_loop_is_not_taken_for_that_loop) {
    require(NEEDS_COUNTING);
    struct worker *worker = start_java("-Xbatch", "-XX:CompileCommand=quiet",
                                       "-XX:CompileCommand=dontinline,Worker::rootsThenLoop");
    ask(worker, "roots 200000");
    struct perfattach_profiler *profiler = sample_java(worker);
    wait_until((ask(worker, "roots 200000"), progress_of(profiler).reported >= 150));
    const struct profile *profile = take(profiler);
    const uint64_t all = samples_in(profile, .through = "rootsThenLoop");
    assert_in_range(all, profile->info.reported / 2, UINT64_MAX);
    assert_in_range(samples_in(profile, .through = "briefLoop"), 0, all / 3);
    /* The VM does not describe that code, so no line is known for it. */
    uint64_t without_line = 0;
    for (uint32_t i = 0; i < profile->info.stacks; i++) {
        const struct stack *stack = &profile->stacks[i];
        if (find_frame(stack, 0, "rootsThenLoop") == 0 && stack->frames[0].line == 0) {
            without_line += stack->is.count;
        }
    }
    assert_in_range(without_line, all / 2, all);
}

TEST(stacks_are_whole_in_the_slow_path_of_a_barrier) {
    require(NEEDS_COUNTING);
    struct worker *worker = start_java("-Xbatch", "-XX:+UseG1GC");
    ask(worker, "link 200");
    struct perfattach_profiler *profiler = sample_java(worker);
    wait_until((ask(worker, "link 50"), progress_of(profiler).reported >= 200));
    const struct profile *profile = take(profiler);
    const uint64_t all = samples_in(profile, .through = "Worker.link");
    assert_in_range(all, 50, UINT64_MAX);
    assert_in_range(samples_in(profile, .through = "Worker.main"), all * 95 / 100, UINT64_MAX);
}

/* Gives the samples in the copies of the class, each of which must be on the thread of its name. */
static uint64_t samples_in_own_copy(const struct stack *stack) {
    const int at = find_frame(stack, 0, "Worker$Made");
    if (at < 0 || strstr(stack->frames[at].function, ".<init>")) {
        return 0;
    }
    for (int i = at; i >= 0; i = find_frame(stack, i + 1, "Worker$Made")) {
        const char *digits = stack->is.comm;
        const char *name = stack->frames[i].function;
        if (strcmp(name, text("Worker$Made%s.accept", digits)) != 0) {
            assert_string_equal(name, text("Worker$Made%s.step%s", digits, digits));
        }
    }
    return stack->is.count;
}

static void assert_own_names(struct worker *worker) {
    struct perfattach_profiler *profiler = sample_java(worker);
    uint64_t named = 0;
    /* Samples next to a replacement have no names. */
    for (const double began = seconds_now(); named < 150;) {
        keep_waiting(began, "named samples", __FILE__, __LINE__);
        ask(worker, "replace 12");
        const struct profile *profile = take(profiler);
        for (uint32_t i = 0; i < profile->info.stacks; i++) {
            named += samples_in_own_copy(&profile->stacks[i]);
        }
    }
}

TEST(code_that_replaces_other_code_in_a_full_collection_has_its_own_name) {
    use_source(PERFATTACH_SOURCE_RING);
    assert_own_names(start_java("-XX:+UseSerialGC", "-XX:ReservedCodeCacheSize=3m"));
}

TEST(code_that_replaces_other_code_in_a_concurrent_cycle_has_its_own_name) {
    use_source(PERFATTACH_SOURCE_BPF);
    assert_own_names(start_java("-XX:+UseG1GC", "-XX:+ExplicitGCInvokesConcurrent",
                                "-XX:ReservedCodeCacheSize=3m"));
}

TEST_SOURCES(the_stacks_of_javac_are_whole_and_named) {
    struct worker *worker = start_java(NULL);
    struct perfattach_profiler *profiler = sample_java(worker);
    const char *command = text("javac -d %s " CLASSES "/Worker.java", make_scratch_folder());
    wait_until((ask(worker, "%s", command), progress_of(profiler).reported >= 600));
    const struct profile *profile = take(profiler);
    uint64_t all = 0;
    uint64_t whole = 0;
    for (uint32_t i = 0; i < profile->info.stacks; i++) {
        const struct stack *stack = &profile->stacks[i];
        bool is_named = stack->is.end == PERFATTACH_STACK_COMPLETE;
        for (const struct perfattach_frame *frame = stack->frames; frame->function; frame++) {
            is_named &= *frame->function || *frame->file;
        }
        all += stack->is.user_frames != 0 ? stack->is.count : 0;
        whole += is_named ? stack->is.count : 0;
    }
    assert_in_range(whole, all * 97 / 100, all);
    assert_true(samples_in(profile, .through = "com.sun.tools.javac.main.Main.compile") > all / 10);
}
