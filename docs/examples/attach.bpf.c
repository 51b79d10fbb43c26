// SPDX-License-Identifier: MIT OR GPL-2.0-only
// clang -target bpf -O2 -g -idirafter /usr/include/$(cc -print-multiarch) -c attach.bpf.c
#include <linux/bpf.h>

#include <bpf/bpf_helpers.h>

struct {
    __uint(type, BPF_MAP_TYPE_PERCPU_ARRAY);
    __uint(max_entries, 1);
    __type(key, __u32);
    __type(value, __u64);
} firings SEC(".maps");

SEC("perf_event")
int count_firing(void *context __attribute__((unused))) {
    __u32 key = 0;
    __u64 *count = bpf_map_lookup_elem(&firings, &key);
    if (count) {
        *count += 1;
    }
    return 0;
}

char LICENSE[] SEC("license") = "Dual MIT/GPL";
