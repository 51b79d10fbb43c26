/* SPDX-License-Identifier: MIT */
/* Java frames with known answers. */
#include "support/java.h"

TEST_SOURCES(a_stack_runs_from_java_through_jni_in_a_container) {
    struct worker *worker = start_java_with(CLONE_NEWNS | CLONE_NEWPID, (const char *[3]){NULL});
    ask(worker, "deflate 1");
    struct perfattach_profiler *profiler = sample_java(worker);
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
