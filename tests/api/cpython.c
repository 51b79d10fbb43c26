/* SPDX-License-Identifier: MIT */
/* Python frames. TEST_PYTHON and TEST_LIBPYTHON name another CPython than Debian's. */
#include "support/runtimes.h"

#define SCRIPT BUILD_FOLDER "/bin/worker.py"
#define EACH_DEEP_FAULT .event = "page-faults", .sample_period = 1, .memory_budget = 512 << 20

static const char *python(void) {
    return runtime_path("TEST_PYTHON", "/usr/bin/python3");
}

/* Where a worker writes its own stacks. */
static const char *stack_file;

static struct worker *start_python(int namespaces) {
    stack_file = text("%s/stack", make_scratch_folder());
    return start_command((const char *[]){python(), "-IBS", SCRIPT, NULL}, namespaces, NULL);
}

static struct worker *start_for_bpf(void) {
    use_source(PERFATTACH_SOURCE_BPF);
    return start_python(0);
}

static struct perfattach_profiler *watch(const struct worker *worker, uint32_t flags) {
    return start_profiler(PROFILER(OF_PROCESS(worker->pid), EACH_DEEP_FAULT, .flags = flags));
}

static const struct profile *profile_command(struct worker *worker, const char *command) {
    /* The first time takes faults of its own, for its stacks and its code. */
    ask(worker, "%s", command);
    struct perfattach_profiler *profiler = watch(worker, 0);
    ask(worker, "%s", command);
    return take(profiler);
}

/* A stack as Python itself has described it. */
static const char *own_stack(struct worker *worker, const char *name) {
    ask(worker, "write %s %s", name, stack_file);
    char *lines = NULL;
    size_t size = 0;
    FILE *file = fopen(stack_file, "re");
    assert_non_null(file);
    assert_true(getdelim(&lines, &size, '\0', file) > 0);
    (void)fclose(file);
    defer(free, lines);
    return lines;
}

/* Gives the stack of the touches, which must all be in it with the frames that Python saw. */
static const struct stack *assert_own_frames(struct worker *worker, const struct profile *profile) {
    const char *leaves = "fault " SCRIPT ":33\ntouch_pages " SCRIPT ":40\n";
    const struct stack *stack = stack_in(profile, .through = "touch_pages");
    assert_string_equal(source_frames(stack), text("%s%s", leaves, own_stack(worker, "touch")));
    assert_in_range(stack->is.count, TOUCHES, 2 * TOUCHES);
    return stack;
}

static void assert_tour(struct worker *worker) {
    const struct profile *profile = profile_command(worker, text("tour %d", TOUCHES));
    const struct stack *stack = assert_own_frames(worker, profile);
    assert_int_equal(stack->is.end, PERFATTACH_STACK_COMPLETE);
    assert_order(stack, "fault", "through_c.<locals>.compare", "qsort", "through_c",
                 "outer_coroutine", "inner_generator", "Größe.生成", "Größe.__init__",
                 "Thread.run");
    assert_int_equal(find_frame(stack, 0, "_PyEval_EvalFrameDefault"), -1);
    const struct perfattach_frame *frame = &stack->frames[find_frame(stack, 0, "touch_pages")];
    assert_int_equal(frame->flags, PERFATTACH_FRAME_INTERPRETED);
    assert_string_equal(frame->runtime, "cpython");
    assert_int_equal(stack->frames[find_frame(stack, 0, "qsort")].flags, 0);
}

TEST(python_frames_stand_among_native_ones_as_python_sees_them) {
    assert_tour(start_for_bpf());
}

TEST(python_in_a_container_has_its_frames) {
    use_source(PERFATTACH_SOURCE_BPF);
    assert_tour(start_python(CLONE_NEWNS | CLONE_NEWPID));
}

TEST(an_embedded_python_has_its_frames) {
    use_source(PERFATTACH_SOURCE_BPF);
    const char *command[] = {
        BUILD_FOLDER "/bin/python_embedder", libpython(), python(), "-IBS", SCRIPT, NULL};
    stack_file = text("%s/stack", make_scratch_folder());
    assert_tour(start_command(command, 0, NULL));
}

TEST(a_throw_through_a_delegating_generator_has_the_frames_that_python_sees) {
    struct worker *worker = start_for_bpf();
    assert_own_frames(worker, profile_command(worker, text("throw %d", TOUCHES)));
}

TEST(a_python_program_is_reported_as_50_30_and_20_percent) {
    assert_shares_of(start_for_bpf());
}

TEST(a_stack_runs_from_python_into_the_kernel) {
    struct worker *worker = start_for_bpf();
    struct perfattach_profiler *profiler =
        start_profiler(PROFILER(OF_PROCESS(worker->pid), .sample_hz = 999));
    wait_until((ask(worker, "touch 5000"), progress_of(profiler).reported >= 200));
    assert_order(stack_in(take(profiler), .through = "handle_mm_fault"), "handle_mm_fault",
                 "touch_pages", "command_touch", "<module>");
}

TEST(python_callers_are_known_beyond_the_copy_of_the_stack) {
    struct worker *worker = start_for_bpf();
    const struct profile *profile = profile_command(worker, text("deep_in_c %d 300", TOUCHES));
    assert_int_equal(assert_own_frames(worker, profile)->is.end, PERFATTACH_STACK_CUT_BY_COPY);
}

TEST(a_python_stack_is_whole_up_to_the_limit_of_depth_and_marked_beyond) {
    struct worker *worker = start_for_bpf();
    const struct profile *profile = profile_command(worker, text("deep %d 950", TOUCHES));
    assert_int_equal(assert_own_frames(worker, profile)->is.end, PERFATTACH_STACK_COMPLETE);

    profile = profile_command(worker, text("deep %d 1500", TOUCHES));
    const struct stack *stack = stack_in(profile, .through = "touch_pages");
    assert_int_equal(stack->is.end, PERFATTACH_STACK_CUT_BY_DEPTH);
    assert_string_equal(stack->leaf[stack->is.user_frames - 1].function, "recurse");
}

TEST(a_line_is_found_at_the_end_of_a_long_function) {
    struct worker *worker = start_for_bpf();
    struct perfattach_profiler *profiler = watch(worker, PERFATTACH_PROFILE_USER_ONLY);
    ask(worker, "long %d", TOUCHES);
    const struct stack *stack = stack_in(take(profiler), .through = "touch_pages");
    assert_non_null(strstr(source_frames(stack), "\nlong long \U0001f40d.py:3002\n"));
}

TEST(code_that_replaces_other_code_has_its_own_name_and_line) {
    enum { FUNCTIONS = 300 };
    const struct profile *profile = profile_command(start_for_bpf(), text("replace %d", FUNCTIONS));
    bool is_seen[FUNCTIONS] = {false};
    for (uint32_t i = 0; i < profile->info.stacks; i++) {
        const struct stack *stack = &profile->stacks[i];
        const int at = find_frame(stack, 1, "made_");
        if (at > 0 && strcmp(stack->frames[at - 1].function, "fault") == 0) {
            const long number = strtol(stack->frames[at].function + strlen("made_"), NULL, 10);
            assert_int_equal(stack->frames[at].line, 2 + (number % 2));
            is_seen[number] = true;
        }
    }
    assert_null(memchr(is_seen, false, sizeof is_seen));
}

/* The number of processes that have a whole stack through the function, from "<module>" on. */
static int processes_through(const struct profile *profile, const char *function) {
    pid_t pids[TOUCHES] = {0};
    int count = 0;
    for (uint32_t i = 0; i < profile->info.stacks; i++) {
        const struct stack *stack = &profile->stacks[i];
        const int at = find_frame(stack, 0, function);
        int known = 0;
        while (known < count && pids[known] != stack->is.pid) {
            known++;
        }
        if (at >= 0 && find_frame(stack, at, "<module>") > 0 && known == count) {
            assert_true(count < TOUCHES);
            pids[count++] = stack->is.pid;
        }
    }
    return count;
}

TEST(workers_that_live_for_a_moment_have_their_frames) {
    struct worker *worker = start_for_bpf();
    struct perfattach_profiler *profiler =
        watch(worker, PERFATTACH_PROFILE_CHILDREN | PERFATTACH_PROFILE_USER_ONLY);
    ask(worker, "fork 5");
    assert_int_equal(processes_through(take(profiler), "touch_pages"), 5);
    ask(worker, "spawn 2");
    assert_int_equal(processes_through(take(profiler), "brief"), 2);
}

TEST(a_waiting_thread_has_the_frames_that_python_sees) {
    struct worker *worker = start_for_bpf();
    ask(worker, "hold");
    struct perfattach_profiler *profiler = start_profiler(PROFILER(OF_PROCESS(worker->pid), WALL));
    ask(worker, "nap 200");
    const struct profile *profile = take(profiler);
    const struct stack *stack = stack_in(profile, .through = "through_c");
    assert_string_equal(source_frames(stack), own_stack(worker, "held"));
    assert_int_equal(stack->is.state, BLOCKED);
    assert_int_equal(stack->is.end, PERFATTACH_STACK_COMPLETE);
    assert_true(seconds_in(profile, BLOCKED, .through = "command_nap") >= 0.15);
}

static void assert_only_native_frames(const struct profile *profile, const char *note) {
    assert_true(samples_in(profile, .through = "_PyEval_EvalFrameDefault") >= TOUCHES);
    for (uint32_t i = 0; i < profile->info.stacks; i++) {
        assert_string_equal(source_frames(&profile->stacks[i]), "");
    }
    assert_true(has_note(profile, note));
}

TEST(without_bpf_python_has_native_frames_and_a_note) {
    use_source(PERFATTACH_SOURCE_RING);
    struct worker *worker = start_python(0);
    struct perfattach_profiler *profiler = watch_faults(worker->pid, 0);
    ask(worker, "touch %d", TOUCHES);
    assert_only_native_frames(take(profiler), "Python frames: they need the BPF source");
}

/* Gives a copy of a static Python that says that it is 3.99. */
static const char *copy_with_other_version(const char *path) {
    const char *copy = copy_file(path, text("%s/python", make_scratch_folder()));
    const char *find = "import sys; print(open(sys.executable, \"rb\").read()"
                       ".find(sys.hexversion.to_bytes(8, \"little\")))";
    FILE *pipe = popen(text("%s -ISc '%s'", path, find), "re"); /* NOLINT(cert-env33-c) */
    char offset[32] = "";
    assert_non_null(fgets(offset, sizeof offset, pipe));
    assert_int_equal(pclose(pipe), 0);
    const int file = open(copy, O_WRONLY | O_CLOEXEC);
    assert_int_equal(pwrite(file, &(char){99}, 1, strtol(offset, NULL, 10) + 2), 1);
    close(file);
    let_ticks_pass();
    return copy;
}

TEST(an_unknown_python_has_native_frames_and_a_note) {
    use_source(PERFATTACH_SOURCE_BPF);
    const char *command[] = {require_file("/usr/bin/python3"), "-IBS", SCRIPT, NULL};
    struct worker *worker =
        is_runtime_unknown()
            ? start_python(0)
            : start_command(command, CLONE_NEWNS, copy_with_other_version(command[0]));
    assert_only_native_frames(profile_command(worker, text("touch %d", TOUCHES)),
                              "their CPython is unknown");
}
