/* SPDX-License-Identifier: MIT */
/* Profiles of a whole machine, and of one that changes. */
#include "support.h"

#include "support/waits.h"

TEST_SOURCES(the_whole_machine_has_every_process_on_every_cpu) {
    struct worker *old = start_worker(WORKER);
    struct target *wanderer = spawn_process(NULL);
    struct perfattach_profiler *profiler = start_profiler(PROFILER(
        EACH_FAULT, .flags = PERFATTACH_PROFILE_USER_ONLY | PERFATTACH_PROFILE_FRAME_POINTERS));
    ask(old, "touch 11");
    struct worker *container = start_contained(WORKER, CLONE_NEWNS | CLONE_NEWPID, TWIN);
    ask(container, "touch 12");
    for (int i = 0; i < usable_cpu_count(); i++) {
        run_on(wanderer, pin_to_cpu, usable_cpu(i));
        run_on(wanderer, touch, 10);
    }
    const struct profile *profile = take(profiler);
    assert_samples(profile, 11, TOUCHED, .pid = old->pid);
    assert_samples(profile, 12, TOUCHED_IN_TWIN, .pid = container->pid);
    assert_samples(profile, 10L * online_cpu_count(), TOUCHED, .pid = id_of(wanderer));
}

static uint64_t idle_samples(const struct profile *profile) {
    uint64_t samples = 0;
    for (uint32_t i = 0; i < profile->info.stacks; i++) {
        const struct perfattach_stack *stack = &profile->stacks[i].is;
        if (strncmp(stack->comm, "swapper", strlen("swapper")) == 0) {
            assert_int_equal(stack->pid, 0);
            assert_int_equal(stack->user_frames, 0);
            samples += stack->count;
        }
    }
    return samples;
}

/* One CPU is busy, and the others are idle. */
static const struct profile *profile_one_busy_cpu(const struct perfattach_profiler_opts *opts) {
    require(NEEDS_SMP);
    struct worker *worker = start_worker(WORKER);
    struct perfattach_profiler *profiler = start_profiler(opts);
    wait_until((ask(worker, "shares 200"), progress_of(profiler).reported >= 20));
    const struct profile *profile = take(profiler);
    stack_in(profile, .through = "spend_", .pid = worker->pid);
    return profile;
}

TEST(no_options_profile_the_whole_machine_but_not_its_idle_time) {
    const struct profile *profile = profile_one_busy_cpu(NULL);
    assert_int_equal(profile->info.source,
                     machine_has(NEEDS_OWN_BPF) ? PERFATTACH_SOURCE_BPF : PERFATTACH_SOURCE_RING);
    assert_int_equal(idle_samples(profile), 0);
    assert_samples(profile, 0, .through = "do_idle");
}

TEST(the_ring_leaves_out_idle_time_too) {
    use_source(PERFATTACH_SOURCE_RING);
    assert_int_equal(idle_samples(profile_one_busy_cpu(PROFILER())), 0);
}

TEST_SOURCES(idle_time_is_there_on_request) {
    const struct profile *profile =
        profile_one_busy_cpu(PROFILER(.flags = PERFATTACH_PROFILE_IDLE));
    assert_true(idle_samples(profile) > 0);
    assert_int_equal(stack_in(profile, .through = "do_idle")->is.pid, 0);
}

TEST_SOURCES(with_kernel_addresses_hidden_a_note_says_why_frames_lack_names) {
    set_kernel_setting("kptr_restrict", 2);
    struct worker *worker = start_worker(WORKER);
    struct perfattach_profiler *profiler = watch_faults(worker->pid, 0);
    ask(worker, "kernel %d", TOUCHES);
    const struct profile *profile = take(profiler);
    const struct stack *stack = stack_in(profile, .through = "read_zeros");
    assert_int_equal(stack->is.count, TOUCHES);
    assert_true(stack->is.kernel_frames > 0);
    for (uint32_t i = 0; i < stack->is.kernel_frames; i++) {
        assert_string_equal(stack->frames[i].function, "");
    }
    assert_true(has_note(profile, "kptr_restrict"));
    assert_int_equal(failure.reason, PERFATTACH_REASON_PERMISSION);
}

static bool is_sampled(struct perfattach_profiler *profiler, struct target *target) {
    run_on(target, touch, 1);
    struct profile *profile = take(profiler);
    const uint64_t samples = samples_in(profile, TOUCHED);
    discard(profile);
    return samples > 0;
}

/* It starts without the CPU, which then comes, goes and comes again. */
static void assert_follows_hotplug(struct target *target,
                                   const struct perfattach_profiler_opts *opts) {
    const int cpu = spare_cpu();
    take_offline(cpu);
    struct perfattach_profiler *profiler = start_profiler(opts);
    for (int round = 0; round < 2; round++) {
        bring_online(cpu);
        run_on(target, pin_to_cpu, cpu);
        wait_until(is_sampled(profiler, target));
        run_on(target, touch, TOUCHES);
        take_offline(cpu);
        run_on(target, touch, TOUCHES);
        assert_samples(take(profiler), 2L * TOUCHES, TOUCHED);
    }
}

TEST_SOURCES(the_machine_is_sampled_on_cpus_that_come_and_go) {
    assert_follows_hotplug(spawn_process(NULL),
                           PROFILER(EACH_FAULT, .flags = PERFATTACH_PROFILE_USER_ONLY));
}

TEST_SOURCES(a_process_is_sampled_on_cpus_that_come_and_go) {
    struct target *process = spawn_process(NULL);
    assert_follows_hotplug(process, PROFILER(OF_PROCESS(id_of(process)), EACH_FAULT));
}

TEST_SOURCES(cycles_can_be_sampled) {
    require(NEEDS_PMU);
    struct worker *worker = start_worker(WORKER);
    struct perfattach_profiler *profiler =
        start_profiler(PROFILER(OF_PROCESS(worker->pid), .event = "cycles", .sample_hz = 199,
                                .flags = PERFATTACH_PROFILE_USER_ONLY));
    wait_until((ask(worker, "shares 100"), progress_of(profiler).reported >= 60));
    const struct profile *profile = take(profiler);
    assert_string_equal(profile->info.event, "cycles");
    assert_true(stack_in(profile, .through = "spend_50")->is.weight > 100000);
}

static void unload_module(void *name) {
    must(syscall(SYS_delete_module, name, 0) == 0);
}

static bool has_sampled_the_ram_disk(struct perfattach_profiler *profiler, int disk) {
    static _Alignas(4096) char blocks[1 << 20];
    for (int i = 0; i < 10; i++) {
        assert_int_equal(pwrite(disk, blocks, sizeof blocks, 0), sizeof blocks);
    }
    const struct profile *profile = take(profiler);
    for (uint32_t i = 0; i < profile->info.stacks; i++) {
        for (const struct perfattach_frame *frame = profile->stacks[i].frames; frame->function;
             frame++) {
            if (strcmp(frame->function, "brd_submit_bio") == 0) {
                assert_string_equal(frame->file, "[brd]");
                return true;
            }
        }
    }
    return false;
}

TEST_SOURCES(a_module_that_is_loaded_meanwhile_is_named) {
    require(NEEDS_GUEST);
    struct perfattach_profiler *profiler = start_profiler(
        PROFILER(OF_THREAD(0), .sample_hz = 499, .flags = PERFATTACH_PROFILE_KERNEL_ONLY));
    wait_until((call_getppid(100L * CALLS), samples_in(take(profiler), .through = "sys") > 0));

    const int module = close_later(open("/brd.ko", O_RDONLY));
    assert_return_code(syscall(SYS_finit_module, module, "rd_nr=1", 0), errno);
    defer(unload_module, "brd");
    const int disk = close_later(open("/dev/ram0", O_WRONLY | O_DIRECT));
    wait_until(has_sampled_the_ram_disk(profiler, disk));
}

TEST_SOURCES(a_walk_that_ends_at_the_kernels_lowered_limit_is_cut) {
    set_kernel_setting("perf_event_max_stack", 10);
    struct worker *worker = start_worker(WORKER);
    struct perfattach_profiler *profiler =
        watch_faults(worker->pid, PERFATTACH_PROFILE_FRAME_POINTERS);
    ask(worker, "paths 1");
    const struct stack *stack = stack_in(take(profiler), TOUCHED, .through = "touch_cold");
    assert_int_equal(stack->is.user_frames, 10);
    assert_int_equal(stack->is.end, PERFATTACH_STACK_CUT_BY_DEPTH);
}

TEST_SOURCES(a_wall_clock_profile_of_the_machine_has_every_thread) {
    struct target *process = spawn_process(NULL);
    struct perfattach_profiler *profiler = start_profiler(PROFILER(WALL));
    run_on(process, spin, 50);
    const struct profile *profile = take(profiler);
    const pid_t kthreadd = 2;
    const pid_t threads[] = {1, kthreadd, gettid(), id_of(process)};
    for (size_t i = 0; i < LENGTH(threads); i++) {
        assert_close(seconds_in(profile, ANY_STATE, .tid = threads[i]), duration_of(profile), 1e-5);
    }
    assert_int_equal(stack_in(profile, .tid = kthreadd, .through = "kthreadd")->is.end,
                     PERFATTACH_STACK_NO_USER);
    assert_close(seconds_in(profile, ANY_STATE, .comm = "swapper/0"), 0, 0);
}
