/* SPDX-License-Identifier: MIT */
/* Programs in Go and Rust. The Go ones are stripped. */
#include "support/profiles.h"

TEST_SOURCES(a_go_program_is_reported_as_50_30_and_20_percent) {
    assert_shares(FIXTURES "/worker_go");
}

TEST_SOURCES(a_rust_program_is_reported_as_50_30_and_20_percent) {
    assert_shares(FIXTURES "/worker_rust");
}

static const struct profile *profile_command(const char *program, const char *command) {
    /* The frame of Go's preemption signal can take a fault of its own, at any instruction. */
    setenv("GODEBUG", "asyncpreemptoff=1", 1);
    struct worker *worker = start_worker(program);
    unsetenv("GODEBUG");
    ask(worker, "%s 1", command);
    struct perfattach_profiler *profiler = watch_faults(worker->pid, 0);
    ask(worker, "%s %d", command, TOUCHES);
    return take(profiler);
}

TEST_SOURCES(go_frames_are_named_with_and_without_cgo) {
    assert_samples(profile_command(FIXTURES "/worker_go", "touch"), TOUCHES,
                   .leaf = "main.touchPage", .through = "runtime.main");
    assert_samples(profile_command(FIXTURES "/worker_cgo", "touch"), TOUCHES,
                   .leaf = "main.touchPage", .through = "runtime.main");
}

TEST(go_stacks_are_whole_beyond_the_depth_of_the_kernels_walk) {
    use_source(PERFATTACH_SOURCE_BPF);
    struct worker *worker = start_worker(FIXTURES "/worker_go");
    struct perfattach_profiler *profiler = start_profiler(
        PROFILER(OF_PROCESS(worker->pid), .event = "page-faults", .sample_period = 1));
    /* By the second take it knows that the program is all Go. */
    for (int round = 0; round < 2; round++) {
        ask(worker, "deep 10");
        const struct stack *stack = stack_in(take(profiler), .leaf = "main.touchPage");
        assert_true(stack->is.user_frames > 150);
        assert_int_equal(stack->is.end, PERFATTACH_STACK_COMPLETE);
    }
}

TEST_SOURCES(a_c_frame_never_takes_a_go_name) {
    assert_samples(profile_command(FIXTURES "/worker_cgo", "touch-in-c"), TOUCHES, .leaf = "",
                   .file = FIXTURES "/worker_cgo", .through = "main.touchWith");
}

TEST(a_return_probe_is_refused_on_go_code_and_an_entry_probe_counts) {
    require(NEEDS_UPROBES);
    struct worker *worker = start_worker(FIXTURES "/worker_go");
    struct perfattach_profiler *profiler = watch_faults(worker->pid, 0);
    ask(worker, "touch %d", TOUCHES);
    const struct perfattach_frame *leaf = stack_in(take(profiler), .leaf = "main.touchPage")->leaf;
    const char *place =
        text(FIXTURES "/worker_go:%#jx", (uintmax_t)(leaf->file_offset - leaf->offset));
    assert_refused(try_open(text("uretprobe:%s", place), PROCESS(.pid = worker->pid)), UNSUPPORTED);
    assert_says("Go function");
    struct perf_set *set = open_started(text("uprobe:%s", place), PROCESS(.pid = worker->pid));
    ask(worker, "deep %d", TOUCHES);
    assert_int_equal(exact_total(set, 0), TOUCHES);
}

TEST_SOURCES(go_frames_have_lines_by_default) {
    const struct perfattach_frame *leaf =
        stack_in(profile_command(FIXTURES "/worker_go", "touch"), .leaf = "main.touchPage")->leaf;
    assert_non_null(strstr(leaf->source_file, "worker.go"));
    assert_int_equal(leaf->line, 51);
}
