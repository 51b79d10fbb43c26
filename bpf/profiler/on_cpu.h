/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/* The program that runs when the sampling event overflows. */
#ifndef PERFATTACH_BPF_PROFILER_ON_CPU_H
#define PERFATTACH_BPF_PROFILER_ON_CPU_H

#include "output.h"
#include "threads.h"

#include <linux/bpf_perf_event.h>

/*
 * Returns the number of events that a sample now represents, or 0 if no sample is due. Events that
 * are pending at the end are never sampled, so the threshold is a small part of the total so far.
 * It is randomized, so that it cannot synchronize with a loop.
 */
static __always_inline __u64 gather(struct profiler_sample *sample, __u64 period) {
    struct profiler_gathering *so_far = &sample->gathering;
    so_far->total += period;
    so_far->pending += period;
    if (so_far->pending < so_far->threshold) {
        return 0;
    }
    const __u64 events = so_far->pending;
    const __u64 by_rate = events * settings.interval / (bpf_ktime_get_ns() - sample->task.time + 1);
    const __u64 usual = by_rate < so_far->total / 64 ? by_rate : so_far->total / 64;
    so_far->pending = 0;
    so_far->threshold = usual / 2 + bpf_get_prandom_u32() % (usual + 1);
    return events;
}

static __always_inline void count_firing(__u32 cpu, __u64 period) {
    __sync_fetch_and_add(&state.fired[cpu % PROFILER_STRIPES][0], period);
}

/* Returns 0, so that the kernel writes no perf sample of its own. */
SEC("perf_event")
int perfattach_take(struct bpf_perf_event_data *context) {
    __u64 period = context->sample_period;
    const __u32 cpu = bpf_get_smp_processor_id();
    if ((__u32)bpf_get_current_pid_tgid() == 0 && !settings.with_idle) {
        count_firing(cpu, period);
        return 0;
    }
    struct task_struct *task = bpf_get_current_task_btf();
    struct profiler_sample *sample = bpf_map_lookup_elem(&scratch, &cpu);
    if (!sample || !passes(task, 1)) {
        count_firing(cpu, period);
        return 0;
    }
    if (settings.interval != 0) {
        period = gather(sample, period);
        if (period == 0) {
            return 0;
        }
    }
    count_firing(cpu, period);
    if (settings.is_precise) {
        sample->precise_address = ((const __u64 *)context)[INSTRUCTION_POINTER];
    }

    /* A thread that has entered the filter may run on without a switch. */
    if (settings.is_wall && is_filter_by_place() && !thread_of(task)) {
        follow_running(task);
    }
    sample->period = period;
    describe_task(task, &sample->task);
    send_with_stacks(context, task, sample);
    return 0;
}

#endif
