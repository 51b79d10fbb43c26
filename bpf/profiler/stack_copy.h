/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/* Copying the sampled thread's user registers and the live part of its stack. */
#ifndef PERFATTACH_BPF_PROFILER_STACK_COPY_H
#define PERFATTACH_BPF_PROFILER_STACK_COPY_H

#include "../kernel_types.h"
#include "drafts.h"

#include <bpf/bpf_core_read.h>
#include <bpf/bpf_helpers.h>

/* Positions in struct pt_regs. */
#if defined(__TARGET_ARCH_x86)
enum { REGISTER_COUNT = 21, STACK_POINTER = 19, INSTRUCTION_POINTER = 16, FRAME_POINTER = 4 };
enum { SP_IN_UCONTEXT = 160 };
#define THREAD_POINTER(task) ((task)->thread.fsbase)
#define IS_64_BIT(registers) (((registers)[17] & 0xffff) != 0x23) /* the code segment */
#elif defined(__TARGET_ARCH_arm64)
enum { REGISTER_COUNT = 34, STACK_POINTER = 31, INSTRUCTION_POINTER = 32, FRAME_POINTER = 29 };
enum { SP_IN_UCONTEXT = 432 };
#define THREAD_POINTER(task) ((task)->thread.uw.tp_value)
#define IS_64_BIT(registers) (((registers)[33] & 0x10) == 0) /* the processor state */
#else
enum { REGISTER_COUNT = 1, STACK_POINTER = 0, INSTRUCTION_POINTER = 0, FRAME_POINTER = 0 };
enum { SP_IN_UCONTEXT = 0 };
#define THREAD_POINTER(task) ((void)(task), 0ULL)
#define IS_64_BIT(registers) 0
#endif

/* Below, `sleeper` is the task whose memory is read, or NULL for the running one. Only a sleepable
 * program may pass a task, and the verifier skips that branch in the others. */
static __always_inline long read_user(struct task_struct *sleeper, void *to, __u64 size,
                                      __u64 from) {
    return sleeper ? bpf_copy_from_user_task(to, size, (const void *)from, sleeper, 0)
                   : bpf_probe_read_user(to, size, (const void *)from);
}

/* Follows frame pointers from `first`. Returns the number of return addresses written to `to`. */
static __always_inline __u64 walk_records(struct task_struct *sleeper, __u64 first, __u64 *to,
                                          __u64 most) {
    __u64 record[2] = {first, 0};
    __u64 count = 0;
    while (count < most && record[0] != 0 &&
           read_user(sleeper, record, sizeof record, record[0]) == 0) {
        to[count++] = record[1];
    }
    return count;
}

/* These are the user registers even if the sample is taken in the kernel. */
static __always_inline int copy_registers(struct task_struct *task, __u64 *registers) {
    const void *saved = (const void *)bpf_task_pt_regs(task);
    return bpf_probe_read_kernel(registers, REGISTER_COUNT * sizeof(__u64), saved) == 0 &&
           IS_64_BIT(registers);
}

/*
 * Returns the bytes from the stack pointer to the top of the stack, or 0 if unknown. The main
 * thread's stack ends at the arguments. For other threads, C libraries put the thread control block
 * on top of the stack.
 */
static __always_inline __u64 live_bytes(struct task_struct *task, __u64 sp) {
    const __u64 deepest = 64 << 20;
    const struct mm_struct *memory = task->mm;
    const __u64 to_arguments = (memory ? memory->start_stack : 0) + 16 - sp;
    if (to_arguments < deepest) {
        return to_arguments;
    }
    const __u64 to_control_block = THREAD_POINTER(task) - sp;
    return to_control_block < deepest ? to_control_block : 0;
}

/* Whether the copy will reach the top of the thread's own stack. */
static __always_inline int is_copy_whole(struct task_struct *task,
                                         const struct profiler_sample *sample) {
    const __u64 start = sample->registers[STACK_POINTER] - PROFILER_RED_ZONE;
    const int is_in_handler = start - task->sas_ss_sp < task->sas_ss_size;
    return !is_in_handler && live_bytes(task, start) - 1 < settings.stack_bytes;
}

/*
 * Returns the stack pointer that a signal interrupted, if the handler runs on the alternate stack;
 * otherwise 0. The kernel's ucontext lies near the top of that stack, below a register area of
 * variable size, and is recognized by the stack's base and size in it. This is global, so that the
 * verifier checks its loop once.
 */
__noinline __u64 find_interrupted(__u64 base, __u64 size) {
    enum { STACK_IN_UCONTEXT = 16, ALIGNMENT = 16, FURTHEST = 16384 };
    __u64 context = ((base + size) & -ALIGNMENT) - SP_IN_UCONTEXT / ALIGNMENT * ALIGNMENT;
    for (int step = 0; step < FURTHEST / ALIGNMENT && context >= base;
         step++, context -= ALIGNMENT) {
        __u64 stack[3]; /* its base, flags and size */
        bpf_probe_read_user(stack, sizeof stack, (const void *)(context + STACK_IN_UCONTEXT));
        if (stack[0] == base && stack[2] == size) {
            bpf_probe_read_user(stack, sizeof stack[0], (const void *)(context + SP_IN_UCONTEXT));
            return stack[0] - base > size ? stack[0] : 0;
        }
    }
    return 0;
}

/*
 * Copies up to `wanted` bytes, and returns the number copied. `to` has room for the longest copy
 * and two more chunks. `live` comes from live_bytes(). A read fails entirely if any page is not
 * resident, so this then reads one page at a time.
 */
static __always_inline __u64 copy_stack(struct task_struct *sleeper, __u64 sp, __u64 live, __u8 *to,
                                        __u64 wanted) {
    const __u64 limit = settings.stack_bytes;
    const int top_is_in_reach = live != 0 && live <= wanted;
    __u64 size = top_is_in_reach ? live : wanted;
    barrier_var(size);
    if (top_is_in_reach && size <= limit && read_user(sleeper, to, size, sp) == 0) {
        return size;
    }

    __u64 first = PROFILER_CHUNK - (sp & (PROFILER_CHUNK - 1));
    /* Otherwise clang adds its negative part alone to a pointer, which Linux 6.1 refuses. */
    barrier_var(first);
    __u64 copied = first;
    /* An untouched page of a large local array is not resident, but more frames lie above it. */
    if (read_user(sleeper, to, first, sp) != 0) {
        bpf_probe_read_kernel(to, first, state.poison);
    }
    for (__u64 whole = 0; whole < limit && copied < size; whole += PROFILER_CHUNK) {
        __u8 *page = to + first + whole;
        if (read_user(sleeper, page, PROFILER_CHUNK, sp + copied) != 0) {
            if (live == 0) {
                break;
            }
            bpf_probe_read_kernel(page, PROFILER_CHUNK, state.poison);
        }
        copied += PROFILER_CHUNK;
    }
    return copied < size ? copied : size;
}

/* For the running task, to an offset in the sample at `slot`. This is global, so that the verifier
 * checks its loop once. */
__noinline __u64 copy_own_stack(__u32 slot, __u64 offset, __u64 sp, __u64 live, __u64 wanted) {
    void *sample = bpf_map_lookup_elem(&scratch, &slot);
    if (settings.stack_bytes == 0 || !sample ||
        offset > MOST_BEFORE_STACK + PROFILER_HANDLER_BYTES) {
        return 0;
    }
    return copy_stack(NULL, sp, live, sample + offset, wanted);
}

enum { SHALLOW_BYTES = 1024 };

/* Copies the thread's stack to an offset in the sample. If the running thread is in a signal
 * handler on an alternate stack, also copies the interrupted stack. Returns the number of bytes. */
static __always_inline __u64 copy_stacks(struct task_struct *task, struct task_struct *sleeper,
                                         __u32 slot, struct profiler_sample *sample, __u64 offset,
                                         int is_shallow) {
    const __u64 base = task->sas_ss_sp;
    const __u64 size = task->sas_ss_size;
    __u64 start = sample->registers[STACK_POINTER] - PROFILER_RED_ZONE;
    __u64 wanted = is_shallow ? SHALLOW_BYTES : settings.stack_bytes;
    const __u64 in_handler = base + size - start;
    if (!sleeper && !is_shallow && in_handler <= size && in_handler <= PROFILER_HANDLER_BYTES &&
        in_handler < wanted) {
        sample->interrupted_at = find_interrupted(base, size);
    }
    __u64 first = 0;
    if (!sleeper && sample->interrupted_at != 0) {
        first = copy_own_stack(slot, offset, start, in_handler, wanted) & -8;
        start = sample->interrupted_at;
    }
    wanted -= first;
    const __u64 live = live_bytes(task, start);
    const __u64 last = sleeper ? copy_stack(sleeper, start, live, (__u8 *)sample + offset, wanted)
                               : copy_own_stack(slot, offset + first, start, live, wanted);
    sample->is_copy_full = last == wanted;
    sample->stack_bytes = sample->interrupted_at != 0 ? first : last;
    sample->interrupted_bytes = sample->interrupted_at != 0 ? last : 0;
    return first + last;
}

#endif
