/* SPDX-License-Identifier: MIT */
/* Naming code that comes and goes while it is profiled. */
#include "support/profiles.h"

#include <bpf/bpf.h>

TEST_SOURCES(each_side_of_an_exec_and_each_library_at_an_address_has_its_own_names) {
    struct worker *worker = start_worker(WORKER);
    struct perfattach_profiler *profiler = watch_faults(worker->pid, 0);
    ask(worker, "touch 11");
    ask(worker, "library 12 %s", PLUGIN);
    ask(worker, "library 13 %s", TWIN_PLUGIN);
    ask(worker, "exec 0 %s", TWIN);
    ask(worker, "touch 14");
    end_worker(worker);
    const struct profile *profile = take(profiler);
    assert_samples(profile, 11, TOUCHED, .file = WORKER, .comm = "worker");
    assert_samples(profile, 12, TOUCHED, .file = PLUGIN, .through = "main");
    assert_samples(profile, 13, TOUCHED_IN_TWIN, .file = TWIN_PLUGIN, .through = "main");
    assert_samples(profile, 14, TOUCHED_IN_TWIN, .file = TWIN, .comm = "worker_twin");
    assert_string_equal(stack_in(profile, TOUCHED)->is.executable, WORKER);
    assert_string_equal(stack_in(profile, TOUCHED_IN_TWIN)->is.executable, TWIN);
}

TEST_SOURCES(processes_that_live_for_50_ms_are_named) {
    struct worker *worker = start_worker(WORKER);
    struct perfattach_profiler *profiler = watch_faults(worker->pid, PERFATTACH_PROFILE_CHILDREN);
    for (int round = 0; round < 4; round++) {
        ask(worker, "run 1 brief %d", TOUCHES);
        assert_samples(take(profiler), TOUCHES, TOUCHED, .through = "main", .file = WORKER);
    }
}

TEST_SOURCES(a_program_that_is_deleted_or_replaced_keeps_its_names) {
    const char *path = text("%s/program", make_scratch_folder());
    struct worker *replaced = start_worker(copy_file(WORKER, path));
    assert_return_code(unlink(path), errno);
    struct worker *deleted = start_worker(copy_file(TWIN, path));
    struct perfattach_profiler *profiler = watch_faults(replaced->pid, 0);
    ask(replaced, "touch %d", TOUCHES);
    assert_samples(take(profiler), TOUCHES, TOUCHED, .file = path);

    assert_return_code(unlink(path), errno);
    profiler = watch_faults(deleted->pid, 0);
    ask(deleted, "touch %d", TOUCHES);
    wait_until(progress_of(profiler).reported >= TOUCHES);
    end_worker(deleted);
    assert_samples(take(profiler), TOUCHES, TOUCHED_IN_TWIN, .file = path);
}

TEST_SOURCES(the_vdso_is_a_file_with_callers) {
    struct worker *worker = start_worker(WORKER);
    struct perfattach_profiler *profiler = watch_faults(worker->pid, 0);
    ask(worker, "vdso %d", TOUCHES);
    const struct stack *stack = stack_in(take(profiler), .file = "[vdso]", .through = "main");
    assert_in_range(stack->is.count, TOUCHES, TOUCHES + 1);
    /* Some kernels do the work in a function that has no symbol. */
    assert_true(!*stack->leaf->function || strstr(stack->leaf->function, "clock_getres"));
}

/* A socket filter that does nothing but divide. */
static int load_slow_program(const char *name) {
    static struct bpf_insn code[256];
    code[0] = (struct bpf_insn){BPF_LDX | BPF_MEM | BPF_W, BPF_REG_0, BPF_REG_1};
    for (size_t i = 1; i < LENGTH(code) - 1; i++) {
        code[i] = (struct bpf_insn){BPF_ALU64 | BPF_DIV | BPF_K, BPF_REG_0, .imm = 3};
    }
    code[LENGTH(code) - 1] = (struct bpf_insn){BPF_JMP | BPF_EXIT};
    const int fd =
        bpf_prog_load(BPF_PROG_TYPE_SOCKET_FILTER, name, "Dual MIT/GPL", code, LENGTH(code), NULL);
    assert_return_code(fd, errno);
    return fd;
}

static void run_until_sampled(int program, struct perfattach_profiler *profiler) {
    const char packet[64] = {0};
    LIBBPF_OPTS(bpf_test_run_opts, run, .data_in = packet, .data_size_in = sizeof packet,
                .repeat = 20000);
    const uint64_t enough = progress_of(profiler).reported + 30;
    wait_until(bpf_prog_test_run_opts(program, &run) == 0 &&
               progress_of(profiler).reported >= enough);
}

TEST_SOURCES(bpf_programs_that_are_loaded_meanwhile_are_named_even_once_unloaded) {
    require(NEEDS_OWN_BPF);
    const int first = close_later(load_slow_program("loaded_before"));
    struct perfattach_profiler *profiler = start_profiler(
        PROFILER(OF_THREAD(0), .sample_hz = 499, .flags = PERFATTACH_PROFILE_KERNEL_ONLY));
    run_until_sampled(first, profiler);
    assert_string_equal(stack_in(take(profiler), .through = "loaded_before")->frames->file,
                        "[bpf]");

    const int passing = load_slow_program("soon_unloaded");
    run_until_sampled(passing, profiler);
    close(passing);
    run_until_sampled(close_later(load_slow_program("loaded_later")), profiler);
    const struct profile *profile = take(profiler);
    stack_in(profile, .through = "soon_unloaded");
    assert_string_equal(stack_in(profile, .through = "loaded_later")->frames->file, "[bpf]");
}
