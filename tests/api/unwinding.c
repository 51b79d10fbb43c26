/* SPDX-License-Identifier: MIT */
/* Stacks without frame pointers, from both sources, against backtrace() at the same place. */
#include "support/profiles.h"

#include <execinfo.h>
#include <pthread.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <ucontext.h>

#define STOP __attribute__((noinline)) static

/* Shared with the target process. */
static struct {
    void *frames[1200];
    int count;
    void *caller;
    bool in_kernel;
} *trace;

static char other_stack[1 << 17];

/* The callers of this frame are in `trace`. It has one page fault, or its system call has. */
STOP void fault_here(void) {
    trace->count = backtrace(trace->frames, LENGTH(trace->frames));
    trace->caller = __builtin_return_address(0);
    char *page = mmap(NULL, 1, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (trace->in_kernel) {
        must(syscall(SYS_getcwd, page, 4096) > 0);
    } else {
        *(volatile char *)page = 1;
    }
    must(munmap(page, 1) == 0);
}

STOP void descend(long depth) {
    volatile char bytes[256];
    bytes[0] = 0;
    depth > 0 ? descend(depth - 1) : fault_here();
    bytes[1] = bytes[0];
}

static void *thread_main(void *depth) {
    descend(*(long *)depth);
    return NULL;
}

static void in_thread(long depth) {
    pthread_t thread;
    must(pthread_create(&thread, NULL, thread_main, &depth) == 0);
    must(pthread_join(thread, NULL) == 0);
}

static void descend_twice(void) {
    descend(2);
}

static void on_signal(int number) {
    descend(number);
}

static void in_handler(long flags) {
    must(sigaltstack(&(stack_t){.ss_sp = other_stack, .ss_size = sizeof other_stack}, NULL) == 0);
    const struct sigaction action = {.sa_handler = on_signal, .sa_flags = (int)flags};
    must(sigaction(SIGUSR1, &action, NULL) == 0 && raise(SIGUSR1) == 0);
}

static void in_coroutine(long size) {
    ucontext_t back;
    ucontext_t coroutine;
    must(getcontext(&coroutine) == 0);
    coroutine.uc_stack = (stack_t){.ss_sp = other_stack, .ss_size = size};
    coroutine.uc_link = &back;
    makecontext(&coroutine, descend_twice, 0);
    must(swapcontext(&back, &coroutine) == 0);
}

static void unmap_trace(void *mapping) {
    munmap(mapping, sizeof *trace);
}

struct scene {
    void (*work)(long);
    long argument;
    uint32_t stack_bytes;
    bool in_kernel;
};

/* Gives the number of the fault's callers in the profile. Each must be backtrace()'s. */
static int check_fault(enum perfattach_stack_end end, struct scene scene) {
    trace = mmap(NULL, sizeof *trace, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    defer(unmap_trace, trace);
    trace->in_kernel = scene.in_kernel;
    struct target *target = spawn_process(NULL);
    run_on(target, scene.work, scene.argument); /* so that little else faults */
    struct perfattach_profiler *profiler =
        start_profiler(PROFILER(OF_PROCESS(id_of(target)), .event = "page-faults",
                                .sample_period = 1, .stack_bytes = scene.stack_bytes));
    run_on(target, scene.work, scene.argument);
    const struct stack *stack = stack_in(take(profiler), .through = "fault_here",
                                         .leaf = scene.in_kernel ? "syscall" : "fault_here");
    assert_int_equal(stack->is.end, end);

    const int own = scene.in_kernel ? 2 : 1;
    const struct perfattach_frame *callers = stack->leaf + own;
    const int count = (int)stack->is.user_frames - own;
    /* A sanitizer adds a frame of its own to the trace. */
    const int first = trace->frames[1] == trace->caller ? 1 : 2;
    assert_in_range(count, 1, trace->count - first);
    for (int i = 0; i < count; i++) {
        assert_int_equal(callers[i].address, (uintptr_t)trace->frames[first + i]);
    }
    assert_true((first + count == trace->count) == (end == PERFATTACH_STACK_COMPLETE));
    return count;
}
#define assert_stack(end, ...) check_fault(PERFATTACH_STACK_##end, (struct scene){__VA_ARGS__})

TEST_SOURCES(a_stack_of_30_kb_is_whole) {
    require(NEEDS_ROOT); /* for the locked memory of so large a ring */
    assert_true(assert_stack(COMPLETE, descend, 110) > 110);
}

TEST_SOURCES(a_thread_is_whole) {
    assert_stack(COMPLETE, in_thread, 20);
}

TEST_SOURCES(a_sample_in_a_system_call_is_whole) {
    require(NEEDS_ROOT);
    assert_stack(COMPLETE, descend, 5, .in_kernel = true);
}

TEST_SOURCES(a_signal_handler_joins_what_it_interrupted) {
    assert_stack(COMPLETE, in_handler, 0);
}

TEST_SOURCES(a_coroutine_is_whole) {
    assert_stack(COMPLETE, in_coroutine, sizeof other_stack);
}

TEST(a_handler_on_another_stack_joins_what_it_interrupted) {
    use_source(PERFATTACH_SOURCE_BPF);
    assert_stack(COMPLETE, in_handler, SA_ONSTACK);
}

TEST(in_the_ring_a_handler_that_has_left_its_stack_is_cut) {
    use_source(PERFATTACH_SOURCE_RING);
    assert_true(assert_stack(CUT_OTHER_STACK, in_handler, SA_ONSTACK) >= SIGUSR1 + 3);
}

static void spin_in_handler(int number) {
    (void)number;
    spin(600);
}

STOP void raise_onto_other_stack(long number) {
    /* On some arm64 CPUs, BPF cannot read a page that has not been touched since the fork. */
    void *frames[64];
    must(backtrace(frames, LENGTH(frames)) > 0);
    must(sigaltstack(&(stack_t){.ss_sp = other_stack, .ss_size = sizeof other_stack}, NULL) == 0);
    const struct sigaction action = {.sa_handler = spin_in_handler, .sa_flags = SA_ONSTACK};
    must(sigaction((int)number, &action, NULL) == 0 && raise((int)number) == 0);
}

TEST_SOURCES(a_long_handler_on_another_stack_is_whole) {
    struct target *target = spawn_process(NULL);
    struct perfattach_profiler *profiler =
        start_profiler(PROFILER(OF_PROCESS(id_of(target)), .sample_hz = 499));
    run_on(target, raise_onto_other_stack, SIGUSR1);
    const struct profile *profile = take(profiler);
    const struct stack *hottest = stack_in(profile, .through = "raise_onto_other_stack");
    assert_int_equal(hottest->is.end, PERFATTACH_STACK_COMPLETE);
    assert_in_range(samples_in(profile, .through = "raise_onto_other_stack"),
                    profile->info.reported * 9 / 10, profile->info.reported);
}

TEST_SOURCES(a_short_copy_cuts_the_stack) {
    assert_true(assert_stack(CUT_BY_COPY, descend, 150, .stack_bytes = 4096) >= 8);
}

TEST(too_many_frames_cut_the_stack) {
    use_source(PERFATTACH_SOURCE_BPF);
    assert_int_equal(assert_stack(CUT_BY_DEPTH, descend, 1100, .stack_bytes = 1 << 19), 1023);
}

#ifdef CGO_PROGRAM
static const char *cgo_mode;

static void run_cgo_program(long milliseconds) {
    const pid_t child = fork();
    if (child == 0) {
        execl(CGO_PROGRAM, CGO_PROGRAM, text("%ld", milliseconds), cgo_mode, NULL);
        _exit(1);
    }
    int status = 0;
    must(waitpid(child, &status, 0) == child && status == 0);
}

static const struct profile *profile_cgo_program(const char *mode) {
    if (!GO_LEAVES_A_RECORD) {
        print_message("skipped: needs Go 1.21\n");
        skip();
    }
    cgo_mode = mode;
    struct target *target = spawn_process(NULL);
    struct perfattach_profiler *profiler = start_profiler(PROFILER(
        OF_PROCESS(id_of(target)), .flags = PERFATTACH_PROFILE_CHILDREN, .sample_hz = 499));
    run_on(target, run_cgo_program, 1500);
    return take(profiler);
}

TEST_SOURCES(c_gets_no_callers_from_a_later_call_that_waits) {
    const struct profile *profile = profile_cgo_program("wait");
    assert_true(samples_in(profile, .through = "burn_or_wait") > 0);
    assert_true(samples_in(profile, .through = "main.waiting") <= profile->info.reported / 4);
}

TEST_SOURCES(busy_c_is_whole) {
    const struct profile *profile = profile_cgo_program("burn");
    const struct stack *stack = stack_in(profile, .through = "burn_or_wait");
    assert_int_equal(stack->is.end, PERFATTACH_STACK_COMPLETE);
    assert_true(samples_in(profile, .through = "main.computing") >= stack->is.count);
}

TEST(each_sample_in_c_without_frame_pointers_joins_its_goroutine) {
    use_source(PERFATTACH_SOURCE_BPF);
    const struct profile *profile = profile_cgo_program(NULL);
    const uint64_t in_c = samples_in(profile, .leaf = "compare");
    assert_true(in_c > 0);
    assert_samples(profile, in_c, .leaf = "compare", .through = "main.work");
    assert_int_equal(stack_in(profile, .leaf = "compare")->is.end, PERFATTACH_STACK_COMPLETE);
}
#endif
