/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/* The program that runs when the sampling event overflows. */
#ifndef PERFATTACH_BPF_PROFILER_ON_CPU_H
#define PERFATTACH_BPF_PROFILER_ON_CPU_H

#include "output.h"
#include "threads.h"

#include <linux/bpf_perf_event.h>

struct {
    __uint(type, BPF_MAP_TYPE_PERCPU_ARRAY);
    __uint(max_entries, PROFILER_EVENTS);
    __uint(key_size, sizeof(__u32));
    __uint(value_size, sizeof(struct profiler_gathering));
} gatherings SEC(".maps");

/*
 * Returns the number of events that a sample now represents, or 0 if no sample is due. Events that
 * are pending at the end are never sampled, so the threshold is a small part of the total so far.
 * It is randomized, so that it cannot synchronize with a loop.
 */
static __always_inline __u64 gather(__u32 event, __u64 interval, __u64 period) {
    struct profiler_gathering *so_far = bpf_map_lookup_elem(&gatherings, &event);
    if (!so_far) {
        return period;
    }
    so_far->total += period;
    so_far->pending += period;
    if (so_far->pending < so_far->threshold) {
        return 0;
    }
    const __u64 events = so_far->pending;
    const __u64 now = bpf_ktime_get_ns();
    const __u64 by_rate = events * interval / (now - so_far->sampled_at + 1);
    const __u64 usual = by_rate < so_far->total / 64 ? by_rate : so_far->total / 64;
    so_far->pending = 0;
    so_far->sampled_at = now;
    so_far->threshold = usual / 2 + bpf_get_prandom_u32() % (usual + 1);
    return events;
}

static __always_inline void count_firing(__u32 event, __u32 cpu, __u64 period) {
    if (event == 0) {
        __sync_fetch_and_add(&state.fired[cpu % PROFILER_STRIPES][0], period);
    }
}

/* Returns 0, so that the kernel writes no perf sample of its own. */
static __always_inline int take_sample(struct bpf_perf_event_data *context, int with_runtimes) {
    __u64 period = context->sample_period;
    const __u32 cpu = bpf_get_smp_processor_id();
    const __u64 event = settings.events > 1 ? bpf_get_attach_cookie(context) % PROFILER_EVENTS : 0;
    if ((__u32)bpf_get_current_pid_tgid() == 0 && !settings.with_idle) {
        count_firing(event, cpu, period);
        return 0;
    }
    struct task_struct *task = bpf_get_current_task_btf();
    struct profiler_sample *sample = bpf_map_lookup_elem(&scratch, &cpu);
    if (!sample || !(with_runtimes ? passes(task, 1) : is_target(task))) {
        count_firing(event, cpu, period);
        return 0;
    }
    const __u64 interval = settings.intervals[event];
    if (interval != 0) {
        period = gather(event, interval, period);
        if (period == 0) {
            return 0;
        }
    }
    count_firing(event, cpu, period);
    sample->precise_address = 0;
    if (settings.precise_events >> event & 1) {
        sample->precise_address = ((const __u64 *)context)[INSTRUCTION_POINTER];
    }

    /* A thread that has entered the filter may run on without a switch. */
    if (with_runtimes && settings.is_wall && is_filter_by_place() && !thread_of(task)) {
        follow_running(task);
    }
    sample->period = period;
    sample->event = event;
    describe_task(task, &sample->task);
    send_with_stacks(context, task, cpu, sample, with_runtimes);
    return 0;
}

SEC("perf_event")
int perfattach_take(struct bpf_perf_event_data *context) {
    return take_sample(context, 1);
}

/* For one thread or process, without the code for Go, CPython and wall-clock time. The verifier
 * takes long even over code that a setting turns off. */
SEC("perf_event")
int perfattach_native(struct bpf_perf_event_data *context) {
    return take_sample(context, 0);
}

#endif
