/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/* Filling in a sample, and sending it to the library. */
#ifndef PERFATTACH_BPF_PROFILER_OUTPUT_H
#define PERFATTACH_BPF_PROFILER_OUTPUT_H

#include "../cgroups.h"
#include "go.h"
#include "stack_copy.h"

enum { FRAME_BYTES = PROFILER_MAX_FRAMES * sizeof(__u64), ROOT_CGROUP_ID = 1 };

/* The library sets the map sizes that depend on its options. */
struct {
    __uint(type, BPF_MAP_TYPE_RINGBUF);
} samples SEC(".maps");

/* Where each CPU builds its sample. A per-CPU map's values are limited to 32 KiB. */
struct {
    __uint(type, BPF_MAP_TYPE_ARRAY);
    __uint(key_size, sizeof(__u32));
    __uint(value_size, sizeof(struct profiler_sample));
} scratch SEC(".maps");

/* With hybrid cgroups, containers are in the v1 hierarchy and services only in cgroup2. */
static __always_inline void note_cgroup(struct task_struct *task, struct profiler_sample *sample) {
    sample->cgroup = bpf_get_current_cgroup_id();
    sample->cgroup_is_v1 = 0;
    if (settings.v1_hierarchy != 0) {
        const __u64 id = cgroup_id_of(cgroup_of(task, settings.v1_hierarchy));
        if (id != ROOT_CGROUP_ID || sample->cgroup == ROOT_CGROUP_ID) {
            sample->cgroup = id;
            sample->cgroup_is_v1 = 1;
        }
    }
}

static __always_inline __u64 walk(void *context, __u8 *to, __u64 flags) {
    const long bytes = bpf_get_stack(context, to, FRAME_BYTES, flags);
    /* A mask bounds the value for the verifier. Clang might apply a comparison to a copy of it. */
    return bytes > 0 ? bytes & FRAME_BYTES : 0;
}

/* Waking the collector costs more than a sample. It is worth it when the ring is filling, and for
 * new code, whose files must be opened while their process lives. */
static __always_inline __u64 wake_flag(const struct profiler_sample *sample) {
    __u64 *announced = &state.announced[sample->pid % PROFILER_RECENT];
    if (*announced != sample->image + sample->layout) {
        *announced = sample->image + sample->layout;
        return BPF_RB_FORCE_WAKEUP;
    }
    const __u64 unread = bpf_ringbuf_query(&samples, BPF_RB_AVAIL_DATA);
    return unread >= settings.wake_at ? BPF_RB_FORCE_WAKEUP : BPF_RB_NO_WAKEUP;
}

static __always_inline void describe_task(struct task_struct *task,
                                          struct profiler_sample *sample) {
    struct task_struct *leader = BPF_CORE_READ(task, group_leader);
    note_cgroup(task, sample);
    sample->image = BPF_CORE_READ(leader, start_time) + BPF_CORE_READ(leader, self_exec_id) + 1;
    sample->layout = BPF_CORE_READ(task, mm, exec_vm);
    bpf_get_current_comm(sample->comm, sizeof sample->comm);
}

/* Adds the stacks of the running task to a sample in `scratch`, and sends it. */
static __always_inline void send_with_stacks(void *context, struct task_struct *task,
                                             struct profiler_sample *sample) {
    __u8 *tail = (__u8 *)(sample + 1);
    const int with_user = settings.with_user && BPF_CORE_READ(task, mm) &&
                          !(BPF_CORE_READ(task, flags) & (PF_KTHREAD | PF_IO_WORKER));
    const __u64 kernel = settings.with_kernel ? walk(context, tail, 0) : 0;
    const __u64 user = with_user ? walk(context, tail + kernel, BPF_F_USER_STACK) : 0;
    sample->kernel_frames = kernel / sizeof(__u64);
    sample->user_frames = user / sizeof(__u64);

    __u64 stack = 0;
    __u64 managed = 0;
    sample->has_registers = 0;
    sample->managed_frames = 0;
    sample->stack_bytes = sample->interrupted_bytes = sample->interrupted_at = 0;
    if (settings.stack_bytes != 0 && with_user && copy_registers(task, sample->registers)) {
        /* Managed code needs little more than the kernel's walk, unless that hit its limit. */
        const int is_shallow = state.shallow[sample->pid % PROFILER_RECENT] == sample->image &&
                               user < settings.most_frames * sizeof(__u64);
        sample->has_registers = 1;
        if (!is_shallow) {
            walk_goroutine(task, sample, (__u64 *)(tail + kernel + user));
        }
        /* Given the exact count, the verifier would check the rest once for each value. */
        managed =
            (*(volatile __u32 *)&sample->managed_frames & PROFILER_MAX_FRAMES) * sizeof(__u64);
        stack = copy_stacks(task, sample, tail + kernel + user + managed, is_shallow);
    }
    barrier_var(stack);
    if (stack > settings.stack_bytes) {
        stack = settings.stack_bytes;
    }

    __u64 size = sizeof *sample + kernel + user + managed + stack;
    const __u64 largest = sizeof *sample + 3 * FRAME_BYTES + settings.stack_bytes;
    barrier_var(size);
    if (size > largest || bpf_ringbuf_output(&samples, sample, size, wake_flag(sample)) != 0) {
        __sync_fetch_and_add(&state.dropped, 1);
    }
}

#endif
