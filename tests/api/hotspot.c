/* SPDX-License-Identifier: MIT */
/* Java frames. TEST_JDK names another JDK than Debian's. */
#include "support/runtimes.h"

#define CLASSES BUILD_FOLDER "/bin/java"

static const char *jdk(void) {
    require_file(CLASSES "/Worker.class");
    return runtime_path("TEST_JDK", "/usr/lib/jvm/default-java");
}

/* It takes up to three flags. */
#define start_java(...) start_java_with(0, (const char *[3]){__VA_ARGS__})
static struct worker *start_java_with(int namespaces, const char *const *flags) {
    const char *command[10] = {text("%s/bin/java", jdk()), "-Xmx96m", "-XX:-UsePerfData", "-cp",
                               CLASSES};
    size_t count = 5;
    for (int i = 0; i < 3 && flags[i]; i++) {
        command[count++] = flags[i];
    }
    command[count] = "Worker";
    return start_command(command, namespaces, NULL);
}

static struct perfattach_profiler *sample(const struct worker *worker) {
    return start_profiler(
        PROFILER(OF_PROCESS(worker->pid), .sample_hz = 499, .flags = PERFATTACH_PROFILE_USER_ONLY));
}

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
    struct perfattach_profiler *profiler = sample(worker);
    wait_until((ask(worker, "roots 200000"), progress_of(profiler).reported >= 150));
    const struct profile *profile = take(profiler);
    const uint64_t all = samples_in(profile, .through = "rootsThenLoop");
    assert_in_range(all, profile->info.reported / 2, UINT64_MAX);
    /* Under emulation the roots take even more of the time. */
    assert_in_range(samples_in(profile, .through = "briefLoop"), 0, all / 3);
}

TEST(stacks_are_whole_in_the_slow_path_of_a_barrier) {
    require(NEEDS_COUNTING);
    struct worker *worker = start_java("-Xbatch", "-XX:+UseG1GC");
    ask(worker, "link 200");
    struct perfattach_profiler *profiler = sample(worker);
    wait_until((ask(worker, "link 50"), progress_of(profiler).reported >= 200));
    const struct profile *profile = take(profiler);
    const uint64_t all = samples_in(profile, .through = "Worker.link");
    assert_in_range(all, 50, UINT64_MAX);
    assert_in_range(samples_in(profile, .through = "Worker.main"), all * 95 / 100, UINT64_MAX);
}

TEST_SOURCES(a_stack_runs_from_java_through_jni_in_a_container) {
    struct worker *worker = start_java_with(CLONE_NEWNS | CLONE_NEWPID, (const char *[3]){NULL});
    struct perfattach_profiler *profiler = sample(worker);
    wait_until((ask(worker, "deflate 50"), progress_of(profiler).reported >= 100));
    const struct stack *stack =
        stack_in(take(profiler), .through = "Java_java_util_zip_Deflater_deflate");
    assert_order(stack, "Java_java_util_zip", "java.util.zip.Deflater.deflateBytesBytes",
                 "Worker.deflate", "Worker.main", "call_stub");
    assert_int_equal(stack->is.end, PERFATTACH_STACK_COMPLETE);
    const struct perfattach_frame *frame = &stack->frames[find_frame(stack, 0, "Worker.main")];
    assert_int_equal(frame->flags, PERFATTACH_FRAME_INTERPRETED);
    assert_string_equal(frame->runtime, "jvm");
}

/* The held thread's frames that have a source file, as source_frames() writes them. */
static const char *jstacks_frames(const struct worker *worker) {
    const char *script = "/^\"held\"/,/^$/!d; /^\\tat .*:[0-9]*)$/!d;"
                         "s|^\\tat ||; s|(.*/|(|; s|(| |; s|)$||";
    /* NOLINTNEXTLINE(cert-env33-c) */
    FILE *pipe = popen(text("%s/bin/jstack -J-Xmx32m -J-Dsun.tools.attach.attachTimeout=300000 %d"
                            "| sed '%s'",
                            jdk(), worker->pid, script),
                       "re");
    char *lines = NULL;
    size_t size = 0;
    assert_true(getdelim(&lines, &size, '\0', pipe) > 0);
    assert_int_equal(pclose(pipe), 0);
    defer(free, lines);
    return lines;
}

/* A native method has no line, and jstack gives it no file. */
static const char *without_native_methods(const char *lines) {
    char *kept = text("%s", lines);
    for (char *end = NULL; (end = strstr(kept, ":0\n"));) {
        char *start = end;
        while (start > kept && start[-1] != '\n') {
            start--;
        }
        memmove(start, end + 3, strlen(end + 3) + 1);
    }
    return kept;
}

static const struct stack *assert_as_jstack(const struct worker *worker, const char *expected) {
    struct perfattach_profiler *profiler = start_profiler(PROFILER(OF_PROCESS(worker->pid), WALL));
    usleep(100000);
    const struct stack *stack = stack_in(take(profiler), .through = "Worker.inlined");
    assert_string_equal(without_native_methods(source_frames(stack)), expected);
    assert_order(stack, "Unsafe.park", "Worker$Initialised$$Lambda", "Worker$Initialised.<clinit>",
                 "call_stub", "Java_java_lang_Class_forName0", "java.lang.Class.forName0",
                 "java.lang.Thread.run");
    assert_int_equal(stack->is.state, BLOCKED);
    assert_int_equal(stack->is.end, PERFATTACH_STACK_COMPLETE);
    close_profiler(profiler);
    return stack;
}

static uint32_t frame_flags(const struct stack *stack, const char *function) {
    return stack->frames[find_frame(stack, 0, function)].flags;
}

TEST_SOURCES(a_waiting_thread_has_the_frames_that_jstack_sees) {
    /* C1 also compiles the path that has not run yet. */
    struct worker *worker = start_java("-Xbatch", "-XX:TieredStopAtLevel=1");
    ask(worker, "hold");
    const char *expected = jstacks_frames(worker);
    const struct stack *stack = assert_as_jstack(worker, expected);
    assert_int_equal(frame_flags(stack, "Gate.pass"),
                     PERFATTACH_FRAME_JIT | PERFATTACH_FRAME_INLINED);
    assert_int_equal(frame_flags(stack, "Worker.compiled"), PERFATTACH_FRAME_JIT);
    assert_int_equal(frame_flags(stack, "<clinit>"), PERFATTACH_FRAME_INTERPRETED);
    ask(worker, "deoptimise");
    assert_as_jstack(worker, expected);
}

TEST(a_wait_that_lasts_until_the_vm_is_killed_has_its_frames) {
    use_source(PERFATTACH_SOURCE_BPF);
    struct worker *worker = start_java(NULL);
    ask(worker, "hold");
    struct perfattach_profiler *profiler = start_profiler(PROFILER(OF_PROCESS(worker->pid), WALL));
    /* Time for several previews. */
    sleep(machine_has(NEEDS_GUEST) ? 20 : 2);
    end_worker(worker);
    assert_order(stack_in(take(profiler), .comm = "held"), "Worker.inlined",
                 "Worker$Initialised.<clinit>", "java.lang.Thread.run");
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

TEST_SOURCES(code_that_replaces_other_code_has_its_own_name) {
    struct worker *worker = start_java("-XX:+UseSerialGC", "-XX:ReservedCodeCacheSize=3m");
    struct perfattach_profiler *profiler = sample(worker);
    ask(worker, "replace 20");
    const struct profile *profile = take(profiler);
    uint64_t all = 0;
    uint64_t named = 0;
    for (uint32_t i = 0; i < profile->info.stacks; i++) {
        all += profile->stacks[i].is.comm[0] == '0' ? profile->stacks[i].is.count : 0;
        named += samples_in_own_copy(&profile->stacks[i]);
    }
    assert_in_range(named, (all / 4) + 1, all);
}

TEST_SOURCES(the_stacks_of_javac_are_whole_and_named) {
    struct worker *worker = start_java(NULL);
    struct perfattach_profiler *profiler = sample(worker);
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

TEST(java_that_cannot_be_unwound_has_a_note) {
    require(NEEDS_COUNTING);
    struct worker *worker = start_java(NULL);
    const uint32_t flags = is_runtime_unknown() ? 0 : PERFATTACH_PROFILE_FRAME_POINTERS;
    struct perfattach_profiler *profiler =
        start_profiler(PROFILER(OF_PROCESS(worker->pid), .sample_hz = 999, .flags = flags));
    wait_until((ask(worker, "shares 50"), progress_of(profiler).reported >= 100));
    const struct profile *profile = take(profiler);
    assert_samples(profile, 0, .through = "Worker");
    assert_true(has_note(profile, flags == 0 ? "their VM is unknown" : "without stack copies"));
}
