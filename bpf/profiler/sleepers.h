/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/* The task iterator, which reads every thread's totals, and the stacks of waits that go on. */
#ifndef PERFATTACH_BPF_PROFILER_SLEEPERS_H
#define PERFATTACH_BPF_PROFILER_SLEEPERS_H

#include "off_cpu.h"

static __always_inline int is_on_cpu(struct task_struct *task) {
    return BPF_CORE_READ_BITFIELD_PROBED(task, on_cpu) != 0;
}

/*
 * The scheduler counts a wait for a CPU only once it is over. No helper reads its clock, but the
 * library's thread has just arrived on a CPU, at a time that is on that clock.
 */
static __always_inline __u64 time_in_queue(struct task_struct *task) {
    const __s64 lag =
        (__s64)(bpf_ktime_get_ns() - bpf_get_current_task_btf()->sched_info.last_arrival);
    if (lag < state.queue_clock_lag) {
        state.queue_clock_lag = lag;
    }
    const __u64 queued_at = task->sched_info.last_queued;
    return queued_at != 0 && task->__state == 0
               ? excess(state.cut_at, queued_at + state.queue_clock_lag)
               : 0;
}

SEC("iter.s/task")
int perfattach_visit(struct bpf_iter__task *context) {
    struct task_struct *task = context->task;
    const __u32 zero = 0;
    struct profiler_sample *sample = bpf_map_lookup_elem(&visited, &zero);
    if (!task || !sample || is_exiting(task)) {
        return 0;
    }
    struct followed_thread *thread = thread_of(task);
    const int is_wanted = thread && !is_filter_by_place() ? 1 : passes(task, 0);
    if (!thread && !is_wanted) {
        return 0;
    }
    const __u64 switches = switches_of(task);
    const int is_running = is_on_cpu(task);
    struct profiler_wall *wall = &sample->wall;
    struct profiler_totals *totals = &wall->totals;
    *wall = (struct profiler_wall){.totals = {.thread = address_of(task),
                                              .is_last = !is_wanted,
                                              .latest = reading_of(task, state.cut_at)}};
    totals->latest.waited += time_in_queue(task);
    totals->latest.is_blocked = !is_running && task->__state != 0;
    if (!thread) {
        follow(task, &totals->latest, switches);
        return 0;
    }
    totals->first = thread->first;
    if (!is_running) {
        split_absence(thread, &totals->latest, wall->waits);
    } else if (thread->switches == switches) {
        add_current_slice(thread, &totals->latest);
    }
    /* Before the copy, lest the thread wake meanwhile and report the same time. */
    thread->reported_until = state.cut_at;
    if (!is_wanted) {
        bpf_map_delete_elem(&threads, &task);
    }

    describe_task(task, &sample->task);
    if (is_wanted && (wall->waits[PROFILER_RUNNABLE] | wall->waits[PROFILER_BLOCKED]) != 0) {
        add_stacks(context, task, task, 0, sample);
    }
    /* If it has run meanwhile, the copy is of no one moment. */
    if (!is_wanted || is_on_cpu(task) || switches_of(task) != switches) {
        wall->waits[PROFILER_RUNNABLE] = wall->waits[PROFILER_BLOCKED] = 0;
    }
    bpf_seq_write(context->meta->seq, &zero, 1);
    return 0;
}

#endif
