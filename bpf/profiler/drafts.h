/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/* Where samples are built. The library sets the sizes. */
#ifndef PERFATTACH_BPF_PROFILER_DRAFTS_H
#define PERFATTACH_BPF_PROFILER_DRAFTS_H

#include "globals.h"

#include <bpf/bpf_helpers.h>

enum {
    FRAME_BYTES = PROFILER_MAX_FRAMES * sizeof(__u64),
    MOST_BEFORE_STACK = sizeof(struct profiler_sample) + PROFILER_LABEL_BYTES + 3ULL * FRAME_BYTES,
};

/* For each CPU's samples: of running threads, and then of waits. A per-CPU map's values are limited
 * to 32 KiB. */
struct {
    __uint(type, BPF_MAP_TYPE_ARRAY);
    __uint(key_size, sizeof(__u32));
    __uint(value_size, sizeof(struct profiler_sample));
} scratch SEC(".maps");

/* For the task iterator. The library maps this, and reads one task at a time. So no sample is lost
 * however many there are, and a stack is not limited by the iterator's buffer of 32 KiB. */
struct {
    __uint(type, BPF_MAP_TYPE_ARRAY);
    __uint(map_flags, BPF_F_MMAPABLE);
    __uint(max_entries, 1);
    __uint(key_size, sizeof(__u32));
    __uint(value_size, sizeof(struct profiler_sample));
} visited SEC(".maps");

static __always_inline struct profiler_sample *visited_sample(void) {
    const __u32 zero = 0;
    return bpf_map_lookup_elem(&visited, &zero);
}

/* The most bytes of a sample up to the end of its stack copy. */
static __always_inline __u64 most_native_bytes(void) {
    return MOST_BEFORE_STACK + (__u64)settings.stack_bytes;
}

#endif
