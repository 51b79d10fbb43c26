/* SPDX-License-Identifier: MIT */
/* The stacks of sleeping threads, in code that keeps frame pointers, and in great numbers. */
#include "support/allocator.h"
#include "support/waits.h"

#include <alloca.h>
#include <pthread.h>
#include <semaphore.h>
#include <sys/syscall.h>

#define KEPT __attribute__((noinline))

static sem_t asleep;
static int gate[2];
static volatile size_t room_size = 64;

static void wait_at_gate(void) {
    char byte = 0;
    sem_post(&asleep);
    must(read(gate[0], &byte, 1) == 0);
}

/* Leaves frame records in what later become the unused locals of wait_among_stale_frames(). */
KEPT static void stale_inner(void) {
    room_size = 64;
}

KEPT static void stale_outer(void) {
    void (*volatile call)(void) = stale_inner;
    call();
    room_size = 64;
}

KEPT static void wait_among_stale_frames(void) {
    char unused[512];
    __asm__ volatile("" : : "r"(unused) : "memory");
    sem_post(&asleep);
    /* On x86-64 the seventh argument is pushed, so the frame is larger than its prologue says. */
    must(syscall(SYS_read, gate[0], unused, 1, 0, 0, 0) == 0);
}

KEPT static void wait_below_alloca(void) {
    char *room = alloca(room_size);
    memset(room, 0, room_size);
    sem_post(&asleep);
    must(read(gate[0], room, 1) == 0);
    room_size = 64;
}

KEPT static void *call_indirectly(void *function) {
    void (*volatile call)(void) = stale_outer;
    call();
    memcpy((void *)&call, (void *)&function, sizeof call);
    call();
    room_size = 64;
    return NULL;
}

KEPT static void *call_directly(void *unused) {
    wait_below_alloca();
    room_size = 64;
    return unused;
}

static pthread_t *threads;
static size_t thread_count;

static void open_gate(void *unused) {
    (void)unused;
    close(gate[1]);
    while (thread_count > 0) {
        pthread_join(threads[--thread_count], NULL);
    }
    close(gate[0]);
    free(threads);
}

static void close_gate(size_t most_threads) {
    must(pipe(gate) == 0 && sem_init(&asleep, 0, 0) == 0);
    threads = calloc(most_threads, sizeof *threads);
    defer(open_gate, gate);
}

static void start_thread_at(void *(*body)(void *), void (*argument)(void)) {
    pthread_attr_t attributes;
    void *untyped = NULL;
    memcpy((void *)&untyped, (void *)&argument, sizeof untyped);
    pthread_attr_init(&attributes);
    pthread_attr_setstacksize(&attributes, 256 << 10);
    must(pthread_create(&threads[thread_count++], &attributes, body, untyped) == 0);
    pthread_attr_destroy(&attributes);
    sem_wait(&asleep);
}

static const struct stack *await_stack(struct perfattach_profiler *profiler, const char *function) {
    const struct profile *profile = NULL;
    wait_until((usleep(20000), profile = take(profiler),
                seconds_in(profile, BLOCKED, .through = function) > duration_of(profile) * 0.99));
    return stack_in(profile, .through = function);
}

static void assert_called_by(const struct stack *stack, const char *function, const char *caller) {
    const struct perfattach_frame *frame = stack->frames;
    while (strcmp(frame->function, function) != 0) {
        frame++;
    }
    assert_int_equal(stack->is.end, PERFATTACH_STACK_COMPLETE);
    assert_string_equal(frame[1].function, caller);
}

TEST_SOURCES(frames_that_need_the_frame_pointer_are_found) {
    close_gate(2);
    start_thread_at(call_directly, NULL);
    struct perfattach_profiler *profiler = start_profiler(PROFILER(OF_PROCESS(0), WALL));
    assert_called_by(await_stack(profiler, "wait_below_alloca"), "wait_below_alloca",
                     "call_directly");

    start_thread_at(call_indirectly, wait_among_stale_frames);
#ifdef __aarch64__
    /* syscall() keeps its caller in the link register, which procfs does not give. */
    if (tested_source == PERFATTACH_SOURCE_RING) {
        const struct profile *profile = NULL;
        wait_until(samples_in(profile = take(profiler), .leaf = "syscall") > 0);
        const struct stack *stack = stack_in(profile, .leaf = "syscall");
        assert_true(stack->is.user_frames == 1 && (stack->is.flags & PERFATTACH_STACK_FLAG_CUT));
        return;
    }
#endif
    assert_called_by(await_stack(profiler, "wait_among_stale_frames"), "wait_among_stale_frames",
                     "call_indirectly");
}

TEST(without_copies_a_sleeper_is_walked_by_frame_pointers) {
    use_source(PERFATTACH_SOURCE_BPF);
    close_gate(1);
    start_thread_at(call_directly, NULL);
    struct perfattach_profiler *profiler =
        start_profiler(PROFILER(OF_PROCESS(0), WALL_AND(PERFATTACH_PROFILE_FRAME_POINTERS)));
    assert_true(await_stack(profiler, "call_directly")->is.user_frames >= 3);
}

static void *sleep_in_crowd(void *unused) {
    wait_at_gate();
    return unused;
}

/* Those that have a stack of their own, for all of the time. */
static size_t count_whole_sleepers(struct perfattach_profiler *profiler) {
    usleep(20000);
    struct profile *profile = take(profiler);
    assert_int_equal(profile->info.lost_memory, 0);
    assert_false(has_note(profile, "budget"));
    size_t sleepers = 0;
    for (const struct stack *stack = profile->stacks; stack->frames; stack++) {
        sleepers += matches(stack, &(struct pattern){.through = "sleep_in_crowd"}) &&
                    stack->is.weight == profile->info.duration_ns &&
                    stack->is.end == PERFATTACH_STACK_COMPLETE && stack->is.tid != 0;
    }
    discard(profile);
    return sleepers;
}

TEST_SOURCES(thousands_of_sleepers_fit_the_default_budget) {
    /* Emulation and sanitizers make a thread cost far more. */
    const size_t count = machine_has(NEEDS_GUEST) || !OWNS_MALLOC ? 100 : 10000;
    close_gate(count);
    struct perfattach_profiler *profiler = start_profiler(PROFILER(OF_PROCESS(0), WALL));
    for (size_t i = 0; i < count; i++) {
        start_thread_at(sleep_in_crowd, NULL);
    }
    take(profiler);
    wait_until(count_whole_sleepers(profiler) == count);

    /* They all wake and exit at once, which may cost stacks but no time. */
    usleep(100000);
    undo_now(gate);
    assert_true(seconds_in(take(profiler), BLOCKED, .tid = 0) > 0.1 * (double)count);
}

TEST_SOURCES(threads_beyond_the_budget_are_noted) {
    enum { TOO_MANY = 500 };
    close_gate(TOO_MANY);
    struct perfattach_profiler *profiler =
        start_profiler(PROFILER(OF_PROCESS(0), WALL, .memory_budget = 1 << 20));
    for (size_t i = 0; i < TOO_MANY; i++) {
        start_thread_at(sleep_in_crowd, NULL);
    }
    assert_true(has_note(take(profiler), "the waits of some threads are missing"));
}
