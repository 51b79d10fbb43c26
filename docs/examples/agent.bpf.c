// SPDX-License-Identifier: MIT OR GPL-2.0-only
// Reports a page fault's address and user stack.
// clang -target bpf -O2 -g -idirafter /usr/include/$(cc -print-multiarch) -c agent.bpf.c
#include "agent.h"

#include <linux/bpf.h>
#include <linux/bpf_perf_event.h>

#include <bpf/bpf_helpers.h>

struct {
    __uint(type, BPF_MAP_TYPE_PERF_EVENT_ARRAY);
    __uint(key_size, 4);
    __uint(value_size, 4);
} reports SEC(".maps");

SEC("perf_event")
int on_fault(struct bpf_perf_event_data *context) {
    struct report report = {.address = context->addr};
    long bytes = bpf_get_stack(context, report.stack, sizeof report.stack, BPF_F_USER_STACK);

    report.depth = bytes > 0 ? bytes / sizeof report.stack[0] : 0;
    bpf_perf_event_output(context, &reports, BPF_F_CURRENT_CPU, &report, sizeof report);
    return 0;
}

char LICENSE[] SEC("license") = "Dual MIT/GPL";
