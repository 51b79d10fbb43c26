/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/* Finds the goroutine that called C. Go runs C on the thread's own stack, so the goroutine's stack
 * is not in the copy, and the kernel's walk reaches it only if C preserves the frame pointer. */
#ifndef PERFATTACH_BPF_PROFILER_GO_H
#define PERFATTACH_BPF_PROFILER_GO_H

#include "stack_copy.h"

/* The start of the runtime's struct g, which its assembly code and cgo both depend on. */
struct go_g {
    __u64 stack_low;
    __u64 stack_high;
    __u64 unused[4];
    __u64 thread;
    __u64 saved_sp;
};

/* What runtime.asmcgocall saves on the thread's stack, to return to the goroutine. */
struct go_saved_context {
#if defined(__TARGET_ARCH_arm64)
    __u64 g;
    __u64 depth;
#else
    __u64 depth;
    __u64 g;
#endif
};

/* The program's thread-local variables lie next to the thread pointer, and Go has one of them. */
enum { GO_TLS_WORDS = 24 };
#if defined(__TARGET_ARCH_arm64)
enum { GO_TLS_START = 16, GO_RECORD_FROM_SP = -8 };
#else
enum { GO_TLS_START = -8 * GO_TLS_WORDS, GO_RECORD_FROM_SP = 0 };
#endif

/* A read that faults is slow, so values that cannot be pointers are skipped. */
static __always_inline int read_g(struct task_struct *sleeper, struct go_g *g, __u64 address) {
    return address % 8 == 0 && address >= 0x400000 && address < 1ULL << 48 &&
           read_user(sleeper, g, sizeof *g, address) == 0;
}

/* While C runs, Go's thread-local variable points to the g of the thread's own stack. */
static __always_inline int find_thread_g(struct task_struct *task, struct task_struct *sleeper,
                                         __u64 sp, struct go_g *g) {
    __u64 words[GO_TLS_WORDS];
    if (read_user(sleeper, words, sizeof words, THREAD_POINTER(task) + GO_TLS_START) != 0) {
        return 0;
    }
    for (int i = 0; i < GO_TLS_WORDS; i++) {
        if (read_g(sleeper, g, words[i]) && g->stack_low < sp && sp < g->saved_sp &&
            g->saved_sp <= g->stack_high) {
            return 1;
        }
    }
    return 0;
}

/* Reads a go_saved_context at `offset` in the `room` bytes that Go reserves below the thread's
 * saved stack pointer. Returns the address of the goroutine's last frame record, or 0. */
static __always_inline __u64 find_goroutine_record(struct task_struct *sleeper,
                                                   const struct go_g *own, __u64 room, __u64 offset,
                                                   struct profiler_sample *sample) {
    struct go_g g;
    struct go_saved_context saved;
    sample->managed_left_at = (own->saved_sp - room) & ~15ULL;
    if (read_user(sleeper, &saved, sizeof saved, sample->managed_left_at + offset) != 0 ||
        !read_g(sleeper, &g, saved.g) || g.thread != own->thread ||
        saved.depth >= g.stack_high - g.stack_low) {
        return 0;
    }
    return g.stack_high - saved.depth + GO_RECORD_FROM_SP;
}

/* Writes the goroutine's return addresses to `to`, and their number to the sample. They may be
 * stale from an earlier call, so the unwinder uses them only if its own frames lead to them. */
static __noinline void walk_goroutine(struct task_struct *task, struct task_struct *sleeper,
                                      struct profiler_sample *sample, __u64 *to) {
    struct go_g own;
    if (!find_thread_g(task, sleeper, sample->registers[STACK_POINTER], &own)) {
        return;
    }
    sample->managed_record =
        find_goroutine_record(sleeper, &own, sizeof(struct go_saved_context), 0, sample);
    if (sample->managed_record == 0) {
        /* On x86-64, older releases such as 1.21 also leave room for Windows's arguments. */
        sample->managed_record = find_goroutine_record(sleeper, &own, 64, 40, sample);
    }
    sample->managed_frames = walk_records(sleeper, sample->managed_record, to, PROFILER_MAX_FRAMES);
}

#endif
