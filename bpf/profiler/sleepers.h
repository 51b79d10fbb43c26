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

/* Whether a preview should show the thread. It shows each long wait once. */
static __always_inline int start_preview(struct task_struct *task, struct followed_thread *thread,
                                         struct profiler_sample *sample) {
    enum { SHORTEST_WAIT = 100000000 };
    if (!thread || task->__state == 0 || thread->previewed == switches_of(task) ||
        excess(state.cut_at, thread->arrival.time) < SHORTEST_WAIT) {
        return 0;
    }
    describe_task(task, &sample->task);
    if (state.previewed[sample->task.pid % PROFILER_RECENT] != sample->task.image) {
        return 0;
    }
    thread->previewed = switches_of(task);
    sample->wall = (struct profiler_wall){.waits[PROFILER_BLOCKED] = 1};
    return 1;
}

/* Fills in the thread's totals and its wait so far. Returns 0 if there is nothing to report. */
static __always_inline int start_reading(struct task_struct *task, struct followed_thread *thread,
                                         __u64 switches, struct profiler_sample *sample) {
    const int is_wanted = thread && !is_filter_by_place() ? 1 : passes(task, 0);
    if (!thread && !is_wanted) {
        return 0;
    }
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
    if (!is_running && is_wanted) {
        split_absence(thread, &totals->latest, wall->waits);
    } else if (is_running && thread->switches == switches) {
        add_current_slice(thread, &totals->latest);
    }
    /* Before the copy, lest the thread wake meanwhile and report the same time. */
    thread->reported_until = state.cut_at;
    if (!is_wanted) {
        forget(task);
    }
    describe_task(task, &sample->task);
    return 1;
}

SEC("iter.s/task")
int perfattach_visit(struct bpf_iter__task *context) {
    struct task_struct *task = context->task;
    const __u32 zero = 0;
    struct profiler_sample *sample = visited_sample();
    if (!task || !sample || is_exiting(task)) {
        return 0;
    }
    struct followed_thread *thread = thread_of(task);
    const __u64 switches = switches_of(task);
    if (state.is_preview ? !start_preview(task, thread, sample)
                         : !start_reading(task, thread, switches, sample)) {
        return 0;
    }
    sample->is_preview = state.is_preview != 0;
    volatile __u64 *waits = sample->wall.waits;
    if ((waits[PROFILER_RUNNABLE] | waits[PROFILER_BLOCKED]) != 0) {
        add_stacks(context, task, task, 0, sample, 1);
    }
    /* If it has run meanwhile, the copy is of no one moment. */
    if (is_on_cpu(task) || switches_of(task) != switches) {
        waits[PROFILER_RUNNABLE] = waits[PROFILER_BLOCKED] = 0;
    }
    bpf_seq_write(context->meta->seq, &zero, 1);
    return 0;
}

#endif
