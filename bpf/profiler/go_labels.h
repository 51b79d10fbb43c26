/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/* Copies the labels of the goroutine that a thread is running. The text is copied now, as the
 * garbage collector may reuse its memory before the library sees the sample. */
#ifndef PERFATTACH_BPF_PROFILER_GO_LABELS_H
#define PERFATTACH_BPF_PROFILER_GO_LABELS_H

#include "go.h"
#include "hints.h"

/* In struct m, the thread's id lies this many words before curg. */
enum { GO_PROCID_BEFORE_CURG = 15 };

/* Go code keeps g in x28 or r14. This is its position in struct pt_regs. */
#if defined(__TARGET_ARCH_arm64)
enum { GO_G_REGISTER = 28 };
#else
enum { GO_G_REGISTER = 1 };
#endif

struct go_string {
    __u64 address;
    __u64 size;
};

/* Up to Go 1.23: runtime.hmap, and a bucket of strings. */
struct go_map {
    __u64 count;
    __u8 flags;
    __u8 log_buckets;
    __u8 unused[6];
    __u64 buckets;
    __u64 old_buckets;
};
enum { GO_SLOTS = 8, GO_FIRST_HASH = 5, GO_MOST_BUCKETS = 8 };
struct go_bucket {
    __u64 hashes; /* a byte for each slot */
    struct go_string keys[GO_SLOTS];
    struct go_string values[GO_SLOTS];
    __u64 overflow;
};

/* Lies past the largest copy. The counters are volatile, so that the verifier does not check the
 * loops once for each of their values. */
struct go_label_work {
    volatile __u64 found;
    volatile __u64 next_bucket;
    volatile __u64 copied;
    struct go_bucket bucket;
    struct go_map map;
    /* A slice has keys and values in turn. Of a map, the keys are in the first half. */
    struct go_string strings[2 * (PROFILER_GO_LABELS + GO_SLOTS)];
};
enum { GO_FIRST_VALUE = PROFILER_GO_LABELS + GO_SLOTS };

static __always_inline int find_go_hint(struct task_struct *task, __u32 pid,
                                        struct profiler_go_hint *hint) {
    const struct profiler_hints *all = all_hints();
    const volatile __u64 *ways = all ? all->go[pid % PROFILER_RECENT] : NULL;
    if (!ways || ways[0] == 0) {
        return 0;
    }
    const __u32 mark = profiler_process_mark(pid, BPF_CORE_READ(task, mm, start_stack),
                                             BPF_CORE_READ(task, mm, end_code));
    for (int way = 0; way < PROFILER_HINT_WAYS; way++) {
        const __u64 word = ways[way];
        __builtin_memcpy(hint, &word, sizeof word);
        if (hint->process == mark) {
            return 1;
        }
    }
    return 0;
}

/* Returns 0 if the word cannot be read. A read that faults is slow, so non-pointers are skipped. */
static __always_inline __u64 word_at(struct task_struct *sleeper, __u64 base, __u64 index) {
    __u64 word = 0;
    if (base >= 0x10000 && base < 1ULL << 48) {
        read_user(sleeper, &word, sizeof word, base + 8 * index);
    }
    return word;
}

/* As the thread itself sees it, in the innermost pid namespace. */
static __always_inline __u64 own_tid_of(struct task_struct *task) {
    const struct pid *pid = BPF_CORE_READ(task, thread_pid);
    const struct upid *innermost =
        (const void *)&pid->numbers[0] +
        (__u64)BPF_CORE_READ(pid, level) * bpf_core_type_size(struct upid);
    return (__u32)BPF_CORE_READ(innermost, nr);
}

/* Returns the thread's struct m, or 0 if Go has none for it. A candidate for g counts only if its m
 * has the thread's id: a new thread starts with its parent's, and C may put anything there. */
static __always_inline __u64 find_m(struct task_struct *task, struct task_struct *sleeper,
                                    const struct profiler_go_hint *hint) {
    __u64 candidates[4] = {0};
    bpf_probe_read_kernel(candidates, sizeof(__u64),
                          (const __u64 *)bpf_task_pt_regs(task) + GO_G_REGISTER);
    read_user(sleeper, &candidates[1], 2 * sizeof(__u64),
              THREAD_POINTER(task) + 8LL * hint->tls_word);
#if defined(__TARGET_ARCH_arm64)
    /* Without cgo there is no thread-local variable. During a call to the vDSO, g is kept here. */
    candidates[3] = word_at(sleeper, BPF_CORE_READ(task, sas_ss_sp), 0);
#endif
    const __u64 tid = own_tid_of(task);
    for (int i = 0; i < 4; i++) {
        const __u64 m = word_at(sleeper, candidates[i], offsetof(struct go_g, thread) / 8);
        if (word_at(sleeper, m, hint->curg_word - GO_PROCID_BEFORE_CURG) == tid) {
            return m;
        }
    }
    return 0;
}

/* No label is ever deleted from a map, so a bucket's entries come first in it. A map that is
 * growing has some still in its old buckets, whose hashes are small once those have moved. */
static __always_inline long list_map(struct task_struct *sleeper, __u64 address,
                                     struct go_label_work *work) {
    const struct go_map *map = &work->map;
    struct go_bucket *bucket = &work->bucket;
    if (read_user(sleeper, &work->map, sizeof *map, address) != 0) {
        return PROFILER_GO_UNREADABLE;
    }
    work->found = work->next_bucket = bucket->overflow = 0;
    for (int visit = 0; visit < GO_MOST_BUCKETS && work->found < map->count; visit++) {
        __u64 from = bucket->overflow;
        if (from == 0) {
            const __u64 index = work->next_bucket++;
            const __u64 buckets = 1ULL << (map->log_buckets & 7);
            from = (index < buckets ? map->buckets : map->old_buckets) +
                   (index & (buckets - 1)) * sizeof *bucket;
        }
        if (read_user(sleeper, bucket, sizeof *bucket, from) != 0) {
            return PROFILER_GO_UNREADABLE;
        }
        if ((bucket->hashes & 0xff) >= GO_FIRST_HASH) {
            struct go_string *keys = &work->strings[work->found % PROFILER_GO_LABELS];
            bpf_probe_read_kernel(keys, sizeof bucket->keys, bucket->keys);
            bpf_probe_read_kernel(keys + GO_FIRST_VALUE, sizeof bucket->values, bucket->values);
            /* Counts the bytes that are not 0. */
            const __u64 ones = 0x0101010101010101;
            const __u64 used = ((bucket->hashes & 0x7f * ones) + 0x7f * ones) | bucket->hashes;
            work->found += ((used >> 7) & ones) * ones >> 56;
        }
    }
    return work->found == map->count ? (long)map->count : PROFILER_GO_UNREADABLE;
}

/* Returns the number of labels, whose strings it puts in `work`. */
static __always_inline long list_labels(struct task_struct *sleeper, __u64 g,
                                        const struct profiler_go_hint *hint,
                                        struct go_label_work *work) {
    __u64 labels = 0;
    if (g != 0 && read_user(sleeper, &labels, sizeof labels, g + 8ULL * hint->labels_word) != 0) {
        return PROFILER_GO_UNREADABLE;
    }
    if (labels == 0) {
        return 0;
    }
    struct go_string list = {0}; /* a slice starts as a string does; a map is one pointer */
    if (read_user(sleeper, &list, hint->are_in_map ? sizeof list.address : sizeof list, labels) !=
        0) {
        return PROFILER_GO_UNREADABLE;
    }
    if (hint->are_in_map) {
        return list.address != 0 ? list_map(sleeper, list.address, work) : 0;
    }
    __u64 bytes = list.size * 2 * sizeof(struct go_string);
    barrier_var(bytes);
    return bytes <= sizeof work->strings &&
                   read_user(sleeper, work->strings, bytes, list.address) == 0
               ? (long)list.size
               : PROFILER_GO_UNREADABLE;
}

/* Returns the bytes used at `to`, or 0 if the strings do not fit. */
static __always_inline __u64 copy_strings(struct task_struct *sleeper, __u8 *to, __u64 are_in_map,
                                          struct go_label_work *work) {
    work->copied = sizeof(__u64);
    for (__u64 i = 0; i < 2ULL * PROFILER_GO_LABELS && i < 2 * work->found; i++) {
        const struct go_string *string =
            &work->strings[are_in_map ? i / 2 + i % 2 * GO_FIRST_VALUE : i];
        struct profiler_go_string *header = (void *)(to + work->copied % PROFILER_LABEL_BYTES);
        const __u64 size = string->size % PROFILER_LABEL_BYTES;
        work->copied += sizeof *header + ((string->size + 7) & ~7ULL);
        if (string->size != size || work->copied >= PROFILER_LABEL_BYTES) {
            return 0;
        }
        header->address = string->address;
        header->size = size;
        header->is_copied = read_user(sleeper, header + 1, size, string->address) == 0;
    }
    return work->copied;
}

/* `to` has room for twice PROFILER_LABEL_BYTES, and then for a go_label_work. */
static __noinline void copy_go_labels(struct task_struct *task, struct task_struct *sleeper,
                                      struct profiler_sample *sample, __u8 *to) {
    struct profiler_go_hint hint;
    if (!find_go_hint(task, sample->task.pid, &hint)) {
        return;
    }
    struct go_label_work *work = (void *)(to + 2ULL * PROFILER_LABEL_BYTES + 16);
    const __u64 m = find_m(task, sleeper, &hint);
    if (m == 0) {
        *(__s64 *)to = PROFILER_GO_NO_THREAD;
        sample->label_bytes = sizeof(__u64);
        return;
    }
    const __u64 g = word_at(sleeper, m, hint.curg_word);
    work->found = list_labels(sleeper, g, &hint, work);
    const __u64 bytes =
        work->found <= PROFILER_GO_LABELS ? copy_strings(sleeper, to, hint.are_in_map, work) : 0;
    *(__u64 *)to = bytes != 0 ? work->found : (__u64)PROFILER_GO_UNREADABLE;
    sample->label_bytes = bytes != 0 ? bytes : sizeof(__u64);
}

#endif
