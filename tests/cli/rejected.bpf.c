/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
#include <linux/bpf.h>

#include <bpf/bpf_helpers.h>

char program_license[] SEC("license") = "Dual MIT/GPL";

SEC("perf_event")
int out_of_bounds(const int *context) {
    return context[4096];
}
