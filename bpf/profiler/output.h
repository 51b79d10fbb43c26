/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/* Filling in a sample, and sending it to the library. */
#ifndef PERFATTACH_BPF_PROFILER_OUTPUT_H
#define PERFATTACH_BPF_PROFILER_OUTPUT_H

#include "../cgroups.h"
#include "cpython_frames.h"
#include "drafts.h"
#include "filter.h"
#include "go.h"
#include "go_labels.h"
#include "stack_copy.h"

enum { ROOT_CGROUP_ID = 1 };

/* The library sets its size. */
struct {
    __uint(type, BPF_MAP_TYPE_RINGBUF);
} samples SEC(".maps");

/* With hybrid cgroups, containers are in the v1 hierarchy and services only in cgroup2. */
static __always_inline void note_cgroup(struct task_struct *task, struct profiler_task *to) {
    to->cgroup = task->cgroups->dfl_cgrp->kn->id;
    to->cgroup_is_v1 = 0;
    if (settings.v1_hierarchy != 0) {
        const __u64 id = cgroup_id_of(cgroup_of(task, settings.v1_hierarchy));
        if (id != ROOT_CGROUP_ID || to->cgroup == ROOT_CGROUP_ID) {
            to->cgroup = id;
            to->cgroup_is_v1 = 1;
        }
    }
}

static __always_inline __u64 walk(void *context, struct task_struct *sleeper, __u8 *to,
                                  __u64 flags) {
    const long bytes = sleeper ? bpf_get_task_stack(sleeper, to, FRAME_BYTES, flags)
                               : bpf_get_stack(context, to, FRAME_BYTES, flags);
    /* A mask bounds the value for the verifier. Clang might apply a comparison to a copy of it. */
    return bytes > 0 ? bytes & FRAME_BYTES : 0;
}

/* Given a loop's exact count of frames, the verifier would check the rest once for each value. */
static __always_inline __u64 bytes_of_frames(const __u32 *count) {
    return (*(const volatile __u32 *)count & PROFILER_MAX_FRAMES) * sizeof(__u64);
}

/* The kernel walks no user stack but the running task's. */
static __always_inline __u64 walk_sleeper(struct task_struct *sleeper,
                                          struct profiler_sample *sample, __u64 *to) {
    sample->user_frames = 0;
    if (copy_registers(sleeper, sample->registers)) {
        to[0] = sample->registers[INSTRUCTION_POINTER];
        sample->user_frames = 1 + walk_records(sleeper, sample->registers[FRAME_POINTER], to + 1,
                                               PROFILER_MAX_FRAMES - 1);
    }
    return bytes_of_frames(&sample->user_frames);
}

/* Waking the collector costs more than a sample. It is worth it when the ring is filling, and for
 * new code, whose files must be opened while their process lives. */
static __always_inline __u64 wake_flag(const struct profiler_task *task) {
    __u64 *announced = &state.announced[task->pid % PROFILER_RECENT];
    if (*announced != task->image + task->layout) {
        *announced = task->image + task->layout;
        return BPF_RB_FORCE_WAKEUP;
    }
    const __u64 unread = bpf_ringbuf_query(&samples, BPF_RB_AVAIL_DATA);
    return unread >= settings.wake_at ? BPF_RB_FORCE_WAKEUP : BPF_RB_NO_WAKEUP;
}

static __noinline void describe_task(struct task_struct *task, struct profiler_task *to) {
    struct task_struct *leader = task->group_leader;
    const struct nsproxy *namespaces_of_task = task->nsproxy;
    const struct mm_struct *memory = task->mm;
    to->time = bpf_ktime_get_ns();
    to->pid = typed_id_of(leader);
    to->tid = typed_id_of(task);
    to->mount_namespace = namespaces_of_task ? namespaces_of_task->mnt_ns->ns.inum : 0;
    note_cgroup(task, to);
    to->image = leader->start_time + leader->self_exec_id + 1;
    to->layout = memory ? memory->exec_vm : 0;
    BPF_CORE_READ_STR_INTO(&to->comm, task, comm);
}

static __always_inline int is_known_as_native(const struct profiler_task *task) {
    return state.native[task->pid % PROFILER_RECENT] == task->image + task->layout;
}

/* Adds a task's labels and stacks to a sample that has room for them, and returns their bytes.
 * `sleeper` is NULL if the task is the running one, whose sample is at `slot` in `scratch`.
 * Otherwise it is the task again, and the sample is in `visited`. */
static __always_inline __u64 add_stacks(void *context, struct task_struct *task,
                                        struct task_struct *sleeper, __u32 slot,
                                        struct profiler_sample *sample, int with_runtimes) {
    sample->label_bytes = 0;
    if (with_runtimes && settings.with_labels) {
        copy_go_labels(task, sleeper, sample, (__u8 *)(sample + 1));
    }
    /* Without them it must be a constant, or Linux 7.3 verifies the program four times over. */
    const __u64 labels =
        with_runtimes ? *(volatile __u32 *)&sample->label_bytes & (PROFILER_LABEL_BYTES - 8) : 0;
    /* Looking for runtimes takes a third of a sample's time. */
    sample->is_native_only = !with_runtimes || (labels == 0 && is_known_as_native(&sample->task));
    __u8 *tail = (__u8 *)(sample + 1) + labels;
    const int with_user =
        settings.with_user && task->mm && !(task->flags & (PF_KTHREAD | PF_IO_WORKER));
    const __u64 kernel = settings.with_kernel ? walk(context, sleeper, tail, 0) : 0;
    const int has_registers =
        settings.stack_bytes != 0 && with_user && copy_registers(task, sample->registers);
    /* In code without frame pointers the walk ends in a page fault, which takes a microsecond. */
    const int needs_walk =
        !has_registers || !sample->is_native_only || !is_copy_whole(task, sample);
    __u64 user = 0;
    if (with_user && needs_walk) {
        user = sleeper ? walk_sleeper(sleeper, sample, (__u64 *)(tail + kernel))
                       : walk(context, NULL, tail + kernel, BPF_F_USER_STACK);
    }
    sample->kernel_frames = kernel / sizeof(__u64);
    sample->user_frames = user / sizeof(__u64);

    __u64 stack = 0;
    __u64 managed = 0;
    sample->has_registers = 0;
    sample->managed_frames = 0;
    sample->stack_bytes = sample->interrupted_bytes = sample->interrupted_at = 0;
    if (has_registers) {
        /* Managed code needs little more than the kernel's walk, unless that hit its limit. */
        const int is_shallow =
            needs_walk && state.shallow[sample->task.pid % PROFILER_RECENT] == sample->task.image &&
            user < settings.most_frames * sizeof(__u64);
        sample->has_registers = 1;
        if (with_runtimes && !is_shallow && !sample->is_native_only) {
            walk_goroutine(task, sleeper, sample, (__u64 *)(tail + kernel + user));
        }
        managed = bytes_of_frames(&sample->managed_frames);
        stack = copy_stacks(task, sleeper, slot, sample,
                            sizeof *sample + labels + kernel + user + managed, is_shallow);
    }
    barrier_var(stack);
    if (stack > settings.stack_bytes) {
        stack = settings.stack_bytes;
    }
    const __u64 bytes = (labels + kernel + user + managed + stack + 7) & ~7ULL;
    sample->cpython_bytes = 0;
    if (with_runtimes && settings.with_cpython && sample->has_registers &&
        !sample->is_native_only) {
        copy_cpython_frames(task, sleeper, slot, sample, sizeof *sample + bytes);
    }
    return bytes + *(volatile __u32 *)&sample->cpython_bytes;
}

/* Adds the stacks of the running task to the sample at `slot` in `scratch`, and sends it. */
static __always_inline void send_with_stacks(void *context, struct task_struct *task, __u32 slot,
                                             struct profiler_sample *sample, int with_runtimes) {
    __u64 size = sizeof *sample + add_stacks(context, task, NULL, slot, sample, with_runtimes);
    const __u64 largest = most_native_bytes() + (settings.with_cpython ? CPYTHON_RECORD_BYTES : 0);
    barrier_var(size);
    if (size > largest ||
        bpf_ringbuf_output(&samples, sample, size, wake_flag(&sample->task)) != 0) {
        __sync_fetch_and_add(&state.dropped, 1);
    }
}

#endif
