/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/*
 * The program that runs in a thread that has just got a CPU back. The scheduler's totals say how
 * long it was away and why, so no other hook is needed, and only sampled waits cost a stack copy.
 */
#ifndef PERFATTACH_BPF_PROFILER_OFF_CPU_H
#define PERFATTACH_BPF_PROFILER_OFF_CPU_H

#include "threads.h"

enum { SHORTEST_EARLY_WAIT = 250000 };

static __always_inline void begin_period(struct wait_balance *so_far, __u64 period) {
    so_far->period = (__s64)period;
    so_far->threshold =
        (__s64)(((__u64)bpf_get_prandom_u32() << 31 ^ bpf_get_prandom_u32()) % period);
}

/*
 * Returns the time that a wait's stack stands for, or 0. A wait of a period or more stands for
 * itself. Shorter ones are laid end to end, and one random instant in each period of them is
 * sampled. That has no bias, and misses a thread's total by less than a period.
 */
static __noinline __u64 weigh_wait(struct wait_balance *so_far, __u64 length) {
    const __u64 period = state.wait_period | 1;
    if (length == 0 || length >= period) {
        return length;
    }
    /* The library shortens the period after a burst, and a long one would outlast that. */
    if (so_far->period == 0 || (__u64)so_far->period > 8 * period) {
        so_far->balance = 0;
        begin_period(so_far, period);
    }
    __u64 weight = 0;
    so_far->balance += (__s64)length;
    for (int instant = 0; instant < 2 && so_far->balance > so_far->threshold; instant++) {
        weight += so_far->period;
        so_far->balance -= so_far->period;
        begin_period(so_far, period);
    }
    return weight;
}

/*
 * Divides the time since the thread last left a CPU, without what has been reported. It was blocked
 * first, if at all. Time that a hypervisor stole is in none of the scheduler's totals.
 */
static __always_inline void split_absence(const struct followed_thread *thread,
                                          const struct profiler_reading *now, __u64 *waits) {
    const struct profiler_reading *then = &thread->arrival;
    const __u64 left_at = then->time + excess(now->ran, then->ran);
    const __u64 away = least(excess(now->time, left_at), excess(now->time, thread->reported_until));
    const int has_blocked = then->is_blocked || now->sleeps != then->sleeps;
    waits[PROFILER_RUNNABLE] = least(excess(now->waited, then->waited), away);
    waits[PROFILER_BLOCKED] = has_blocked ? away - waits[PROFILER_RUNNABLE] : 0;
    for (int kind = 0; kind < PROFILER_WAIT_KINDS; kind++) {
        waits[kind] = (settings.wanted_waits >> kind & 1) != 0 ? waits[kind] : 0;
    }
}

static __always_inline void note_arrival(void *context) {
    struct task_struct *task = bpf_get_current_task_btf();
    struct followed_thread *thread = thread_of(task);
    const int is_wanted = is_filter_by_place() ? passes(task, 1) : thread != NULL;
    if (!thread) {
        if (is_wanted && task->pid != 0) {
            follow_running(task);
        }
        return;
    }
    const struct profiler_reading now = reading_of(task, bpf_ktime_get_ns());
    __u64 lengths[PROFILER_WAIT_KINDS];
    split_absence(thread, &now, lengths);
    thread->arrival = now;
    thread->switches = switches_of(task);
    if (!is_wanted) {
        unfollow(task, thread);
        return;
    }
    __u64 waits[PROFILER_WAIT_KINDS];
    waits[PROFILER_RUNNABLE] =
        weigh_wait(&thread->balances[PROFILER_RUNNABLE], lengths[PROFILER_RUNNABLE]);
    if (thread->early_waits > 0 && lengths[PROFILER_BLOCKED] >= SHORTEST_EARLY_WAIT) {
        thread->early_waits--;
        waits[PROFILER_BLOCKED] = lengths[PROFILER_BLOCKED];
    } else {
        waits[PROFILER_BLOCKED] =
            weigh_wait(&thread->balances[PROFILER_BLOCKED], lengths[PROFILER_BLOCKED]);
    }
    if ((waits[PROFILER_RUNNABLE] | waits[PROFILER_BLOCKED]) == 0) {
        return;
    }
    /* A sample of the running thread can interrupt this one. */
    const __u32 slot = settings.cpus + bpf_get_smp_processor_id();
    struct profiler_sample *sample = bpf_map_lookup_elem(&scratch, &slot);
    if (sample) {
        __builtin_memcpy(sample->wall.waits, waits, sizeof waits);
        __builtin_memcpy(sample->wall.lengths, lengths, sizeof lengths);
        describe_task(task, &sample->task);
        send_with_stacks(context, task, slot, sample, 1);
    }
}

/* From Linux 6.15 on. */
SEC("raw_tp/sched_exit_tp")
int perfattach_back(struct bpf_raw_tracepoint_args *context) {
    const __u64 has_switched = context->args[0];
    if (has_switched) {
        note_arrival(context);
    }
    return 0;
}

/* Before that. The kernel calls this function only while some task has a perf event. */
SEC("kprobe/__perf_event_task_sched_in")
int perfattach_in(void *context) {
    note_arrival(context);
    return 0;
}

#endif
