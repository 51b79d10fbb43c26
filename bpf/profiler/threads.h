/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/* The threads that a wall-clock profile follows, from their first reading to their last. */
#ifndef PERFATTACH_BPF_PROFILER_THREADS_H
#define PERFATTACH_BPF_PROFILER_THREADS_H

#include "output.h"

/* A thread's progress toward its next sample of short waits. */
struct wait_balance {
    __s64 balance;
    __s64 threshold;
    __s64 period;
};

/* Only the thread itself writes this, except for `reported_until`, which is the task iterator's. */
struct followed_thread {
    struct profiler_reading first;
    struct profiler_reading arrival; /* when it last got a CPU, or else the first */
    __u64 switches;                  /* at that time */
    __u64 reported_until;            /* no sample may stand for a wait before this */
    __u64 previewed;                 /* its switches in the last wait that a preview has shown */
    struct wait_balance balances[PROFILER_WAIT_KINDS];
    __u32 tid;
    __u32 early_waits; /* how many more to sample whatever the period */
};

_Static_assert(sizeof(struct followed_thread) <= PROFILER_THREAD_BYTES - 64, "and the key");

/* By the task's address. It is preallocated, as the switch hook may hold a run queue's lock. */
struct {
    __uint(type, BPF_MAP_TYPE_HASH);
    __uint(max_entries, 1);
    __uint(key_size, sizeof(__u64));
    __uint(value_size, sizeof(struct followed_thread));
} threads SEC(".maps");

/* For last readings that find the ring full, as when thousands of threads exit at once. */
struct {
    __uint(type, BPF_MAP_TYPE_QUEUE);
    __uint(max_entries, 1);
    __uint(value_size, sizeof(struct profiler_exit));
} exits SEC(".maps");

static __always_inline struct followed_thread *thread_of(struct task_struct *task) {
    return bpf_map_lookup_elem(&threads, &task);
}

/* The key is a copy, as Linux 6.1 forgets the type of a pointer that a helper has read. */
static __always_inline void forget(struct task_struct *task) {
    bpf_map_delete_elem(&threads, &task);
}

static __always_inline __u64 least(__u64 a, __u64 b) {
    return a < b ? a : b;
}

/* How much later `a` is than `b`, or 0. */
static __always_inline __u64 excess(__u64 a, __u64 b) {
    return a > b ? a - b : 0;
}

static __always_inline __u64 switches_of(struct task_struct *task) {
    return task->nvcsw + task->nivcsw;
}

static __always_inline struct profiler_reading reading_of(struct task_struct *task, __u64 time) {
    return (struct profiler_reading){time, task->se.sum_exec_runtime, task->sched_info.run_delay,
                                     task->nvcsw, 0};
}

/* The scheduler adds to a running thread's time only at ticks. */
static __always_inline void add_current_slice(const struct followed_thread *thread,
                                              struct profiler_reading *reading) {
    const __u64 longest_tick = 10000000;
    const __u64 by_clock = thread->arrival.ran + excess(reading->time, thread->arrival.time);
    reading->ran += least(excess(by_clock, reading->ran), longest_tick);
}

static __always_inline int is_exiting(struct task_struct *task) {
    return (BPF_CORE_READ(task, flags) & PF_EXITING) != 0;
}

static __noinline void follow(struct task_struct *task, const struct profiler_reading *first,
                              __u64 switches) {
    struct followed_thread thread = {*first, *first, switches, first->time, .tid = id_of(task)};
    /* A new thread may be too brief for the period. Its start has cost more than a sample does. */
    thread.early_waits = first->ran == 0 ? 2 : 0;
    /* Id 0 is the idle task, or one outside the library's pid namespace. */
    if (thread.tid == 0 || is_exiting(task)) {
        return;
    }
    if (bpf_map_update_elem(&threads, &task, &thread, BPF_NOEXIST) != 0 && !thread_of(task)) {
        __sync_fetch_and_add(&state.unfollowed, 1);
    }
    /* The exit hook may have come between, and a later task can have the same address. */
    if (is_exiting(task)) {
        forget(task);
    }
}

static __noinline void follow_running(struct task_struct *task) {
    const struct profiler_reading first = reading_of(task, bpf_ktime_get_ns());
    follow(task, &first, switches_of(task));
}

/* Sends the running thread's last reading. */
static __noinline void unfollow(struct task_struct *task, const struct followed_thread *thread) {
    struct profiler_exit last = {
        .totals = {.thread = bpf_get_current_task(), .is_last = 1, .first = thread->first}};
    describe_task(task, &last.task);
    last.task.tid = thread->tid;
    last.totals.latest = reading_of(task, last.task.time);
    if (thread->switches == switches_of(task)) {
        add_current_slice(thread, &last.totals.latest);
    }
    if (bpf_ringbuf_output(&samples, &last, sizeof last, wake_flag(&last.task)) != 0 &&
        bpf_map_push_elem(&exits, &last, 0) != 0) {
        __sync_fetch_and_add(&state.dropped, 1);
    }
    forget(task);
}

/* This runs before perfattach_fork(), but also for io_uring's threads. */
SEC("raw_tp/task_newtask")
int perfattach_born(struct bpf_raw_tracepoint_args *context) {
    struct task_struct *child = (struct task_struct *)context->args[0];
    const int is_process = BPF_CORE_READ(child, group_leader) == child;
    int is_wanted = 0;
    if (settings.filter == PROFILER_FILTER_FAMILY) {
        is_wanted = passes(bpf_get_current_task_btf(), 1);
    } else if (settings.filter != PROFILER_FILTER_THREAD) {
        is_wanted = !(is_process && settings.filter == PROFILER_FILTER_PROCESS) && passes(child, 0);
    }
    if (is_wanted) {
        const struct profiler_reading first = {.time = bpf_ktime_get_ns()};
        follow(child, &first, 0);
    }
    return 0;
}

SEC("raw_tp/sched_process_exit")
int perfattach_exit(__attribute__((unused)) void *context) {
    struct task_struct *task = bpf_get_current_task_btf();
    const struct followed_thread *thread = thread_of(task);
    if (thread) {
        unfollow(task, thread);
    }
    return 0;
}

/* A thread that execs takes over the id of its process's first thread. */
SEC("raw_tp/sched_process_exec")
int perfattach_exec(__attribute__((unused)) void *context) {
    struct task_struct *task = bpf_get_current_task_btf();
    const struct followed_thread *thread = thread_of(task);
    if (thread && thread->tid != id_of(task)) {
        unfollow(task, thread);
        if (passes(task, 1)) {
            follow_running(task);
        }
    }
    return 0;
}

#endif
