/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/* The least that any meter or any profiler that copies stacks must do in the kernel. */
#include <linux/bpf.h>

#include <bpf/bpf_helpers.h>
#include <linux/bpf_perf_event.h>

char program_license[] SEC("license") = "Dual MIT/GPL";

enum { COUNTERS = 4, LONGEST_COPY = 40 << 10 };

const volatile __u64 stack_top;
__u64 sum;

/* Only for the CPU that the benchmark runs on. */
struct {
    __uint(type, BPF_MAP_TYPE_PERF_EVENT_ARRAY);
    __uint(max_entries, COUNTERS);
    __uint(key_size, sizeof(__u32));
    __uint(value_size, sizeof(__u32));
} counters SEC(".maps");

struct {
    __uint(type, BPF_MAP_TYPE_RINGBUF);
    __uint(max_entries, 4 << 20);
} stacks SEC(".maps");

SEC("raw_tp/sched_switch")
int read_counters(__attribute__((unused)) void *context) {
    for (__u32 counter = 0; counter < COUNTERS; counter++) {
        sum += bpf_perf_event_read(&counters, counter);
    }
    return 0;
}

/* One copy of the live stack, straight into the ring. */
SEC("perf_event")
int copy_stack(struct bpf_perf_event_data *context) {
#if defined(__TARGET_ARCH_x86)
    const __u64 sp = context->regs.rsp;
#else
    const __u64 sp = context->regs.sp;
#endif
    __u64 size = stack_top - sp;
    barrier_var(size);
    void *record = size <= LONGEST_COPY ? bpf_ringbuf_reserve(&stacks, LONGEST_COPY, 0) : NULL;
    if (record) {
        bpf_probe_read_user(record, size, (const void *)sp);
        bpf_ringbuf_submit(record, BPF_RB_NO_WAKEUP);
    }
    return 0;
}
