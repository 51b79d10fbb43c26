/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/* What the library tells the programs about the sampled processes. */
#ifndef PERFATTACH_BPF_PROFILER_HINTS_H
#define PERFATTACH_BPF_PROFILER_HINTS_H

#include "../profiler.h"

#include <bpf/bpf_helpers.h>

struct {
    __uint(type, BPF_MAP_TYPE_ARRAY);
    __uint(map_flags, BPF_F_MMAPABLE);
    __uint(max_entries, 1);
    __uint(key_size, sizeof(__u32));
    __uint(value_size, sizeof(struct profiler_hints));
} hints SEC(".maps");

static __always_inline const struct profiler_hints *all_hints(void) {
    const __u32 zero = 0;
    return bpf_map_lookup_elem(&hints, &zero);
}

#endif
