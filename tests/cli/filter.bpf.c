/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/* An object with no perf_event program. */
#include <linux/bpf.h>

#include <bpf/bpf_helpers.h>

char program_license[] SEC("license") = "Dual MIT/GPL";

SEC("socket")
int keep_all(const struct __sk_buff *packet) {
    return (int)packet->len;
}
