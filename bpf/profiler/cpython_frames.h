/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/* Records the frames of a thread that runs CPython. They are on the heap, and the next call reuses
 * them. This needs nothing from the library, so it works from a process's first sample on. */
#ifndef PERFATTACH_BPF_PROFILER_CPYTHON_FRAMES_H
#define PERFATTACH_BPF_PROFILER_CPYTHON_FRAMES_H

#include "drafts.h"
#include "hints.h"
#include "stack_copy.h"

enum {
    KEYS_IN_BLOCK = 32,
    KEY_BLOCKS = 4,
    CPYTHON_MOST_FRAMES = 1024,
    /* Texts stop here, which leaves room for the frames of a deep stack. */
    CPYTHON_TEXT_LIMIT = 20480,
    /* What the verifier cannot rule out beyond the largest record. */
    CPYTHON_SLACK = 8192,
    CPYTHON_SENT = 64,
};

/* The state between steps. It lies past the largest record. The verifier checks a step only once,
 * as it is a function of its own that gets nothing but this. */
struct cpython_walk {
    __u64 thread_pointer;
    __u64 start; /* of the record, in the sample */
    __u64 used;
    __u64 frame;   /* the next one, or 0 at the end */
    __u64 c_frame; /* in 3.11, the _PyCFrame that `frame` belongs to */
    __u64 code_type;
    struct cpython_record record;
    __u64 blocks[KEY_BLOCKS];
    __u64 keys[2 * KEYS_IN_BLOCK];
    __u64 words[20]; /* the start of a thread state, or a frame */
    struct cpython_code_object object;
    struct cpython_code code;
    struct cpython_texts texts;
    __u32 sent[CPYTHON_SENT]; /* code objects whose texts this record has */
};

/* A stack copy's slack for a signal stack is free again by now, and holds all this. */
_Static_assert(CPYTHON_RECORD_BYTES + CPYTHON_SLACK + sizeof(struct cpython_walk) <=
                   2ULL * PROFILER_HANDLER_BYTES,
               "the walk must fit in the scratch space");

static __always_inline struct cpython_walk *cpython_walk_of(struct profiler_sample *sample) {
    return (void *)sample + most_native_bytes() + CPYTHON_RECORD_BYTES + CPYTHON_SLACK;
}

/* A read that faults is slow, so values that cannot be pointers are refused. */
static __always_inline long read_object(void *sleeper, void *to, __u64 size, __u64 from) {
    return from - 0x10000 < 1ULL << 48 ? read_user(sleeper, to, size, from) : -1;
}

static __always_inline __u64 pointer_at(struct task_struct *sleeper, __u64 address) {
    __u64 word = 0;
    read_object(sleeper, &word, sizeof word, address);
    return word;
}

/*
 * CPython keeps each thread's state under a pthread key, also while the thread does not hold the
 * GIL. glibc has the values in blocks of 32, at every second word. Its list of blocks directly
 * follows the first block. On arm64 that lies below the thread pointer, at a distance that differs
 * between releases. musl has one array, which is taken for two blocks.
 */
static __always_inline void find_key_blocks(struct task_struct *sleeper,
                                            struct cpython_walk *walk) {
#if defined(__TARGET_ARCH_arm64)
    enum { GLIBC_LIST = -0x480, PLACES = 12, MUSL_ARRAY = -88 };
#else
    enum { GLIBC_LIST = 0x510, PLACES = 1, MUSL_ARRAY = 128 };
#endif
    const __u64 first = walk->thread_pointer + GLIBC_LIST;
    if (read_object(sleeper, walk->keys, 16 * PLACES + sizeof walk->blocks, first) == 0) {
        for (__u64 i = 0; i < PLACES; i++) {
            if (walk->keys[2 * i] == first + 16 * i - sizeof walk->keys) {
                __builtin_memcpy(walk->blocks, &walk->keys[2 * i], sizeof walk->blocks);
                return;
            }
        }
    }
    walk->blocks[0] = pointer_at(sleeper, walk->thread_pointer + MUSL_ARRAY);
    walk->blocks[1] = walk->blocks[0] - 8;
    walk->blocks[2] = walk->blocks[3] = 0;
}

/* pthread_self() is the thread pointer on x86-64, and a little below it on arm64. */
static __always_inline int is_own_id(const struct cpython_walk *walk, __u64 id) {
    return walk->thread_pointer - id < 4096;
}

/* A thread state is recognised by its thread's id. Returns 1 if it has found one. */
static __always_inline long search_keys(struct task_struct *sleeper, struct profiler_sample *sample,
                                        __u64 block) {
    struct cpython_walk *walk = cpython_walk_of(sample);
    const __u64 *state = walk->words;
    if (read_object(sleeper, walk->keys, sizeof walk->keys, walk->blocks[block % KEY_BLOCKS])) {
        return 0;
    }
    for (int key = 0; key < KEYS_IN_BLOCK; key++) {
        if (read_object(sleeper, walk->words, sizeof walk->words, walk->keys[2 * key + 1]) != 0) {
            continue;
        }
        if (is_own_id(walk, state[19])) {
            /* Here 3.11 points to the C stack, where later versions have small counters. */
            walk->record.layout = state[7] >> 36 != 0 ? CPYTHON_3_11 : CPYTHON_3_13_ON;
            return 1;
        }
        if (is_own_id(walk, state[17])) {
            walk->record.layout = CPYTHON_3_12;
            return 1;
        }
    }
    return 0;
}

/* Returns where the record continues, or NULL if it is full. */
static __always_inline struct cpython_frame *record_end(struct profiler_sample *sample) {
    struct cpython_walk *walk = cpython_walk_of(sample);
    __u64 at = walk->start + walk->used;
    barrier_var(at);
    if (at > most_native_bytes() + CPYTHON_RECORD_BYTES ||
        walk->used + sizeof(struct cpython_frame) >= CPYTHON_RECORD_BYTES) {
        return NULL;
    }
    return (void *)sample + at;
}

static __always_inline void add_mark(struct profiler_sample *sample, __u64 address) {
    struct cpython_frame *mark = record_end(sample);
    if (mark) {
        *mark = (struct cpython_frame){.address = address, .is_mark = 1};
        cpython_walk_of(sample)->used += sizeof *mark;
    }
}

/* A process may exit, or free a code object, before the library could read it. So its texts go
 * with every sample until the library says that it has them. */
static __always_inline void add_texts(struct task_struct *sleeper, struct profiler_sample *sample,
                                      struct cpython_frame *frame) {
    struct cpython_walk *walk = cpython_walk_of(sample);
    const struct profiler_hints *all = all_hints();
    const __u64 id = cpython_code_id(sample->task.image, frame);
    if (!all || frame->text_hash == 0 || all->cpython[id % CPYTHON_KNOWN_CODES] == id >> 32 ||
        walk->sent[id % CPYTHON_SENT] == id >> 32 || walk->used > CPYTHON_TEXT_LIMIT) {
        return;
    }
    /* The masks change nothing, but bound the sizes for the verifier. */
    const __u64 name = (walk->code.name.bytes + 7) & (2 * CPYTHON_NAME_BYTES - 8);
    const __u64 file = (walk->code.file.bytes + 7) & (2 * CPYTHON_FILE_BYTES - 8);
    __u64 table = walk->code.table_bytes & (2 * CPYTHON_TABLE_BYTES - 1);
    struct cpython_code *code = (void *)(frame + 1);
    __u8 *texts = (__u8 *)(code + 1);
    *code = walk->code;
    bpf_probe_read_kernel(texts, name, walk->texts.name);
    bpf_probe_read_kernel(texts + name, file, walk->texts.file);
    if (read_user(sleeper, texts + name + file, table, code->table_address) != 0) {
        code->table_bytes = table = 0;
    }
    frame->has_code = 1;
    walk->sent[id % CPYTHON_SENT] = id >> 32;
    walk->used += sizeof *code + name + file + ((table + 7) & ~7ULL);
}

/* Reads the object, and returns whether it is a code object. */
static __always_inline int read_code_object(struct task_struct *sleeper, struct cpython_walk *walk,
                                            __u64 address) {
    if (read_object(sleeper, &walk->object, sizeof walk->object, address) != 0) {
        return 0;
    }
    if (walk->object.type == walk->code_type) {
        return 1;
    }
    union {
        char text[8];
        __u64 word;
    } name = {}, wanted = {"code"};
    read_object(sleeper, &name, sizeof "code", pointer_at(sleeper, walk->object.type + 24));
    if (name.word != wanted.word) {
        return 0;
    }
    walk->code_type = walk->object.type;
    return 1;
}

static __always_inline long end_walk(struct cpython_walk *walk, enum cpython_end end) {
    walk->record.end = end;
    return 1;
}

/* In 3.11 each call of the interpreter has a _PyCFrame on the C stack, and marks its first frame.
 * Later it has a dummy frame there instead, which from 3.13 on has no code object. */
static __always_inline long add_next_frame(struct task_struct *sleeper,
                                           struct profiler_sample *sample) {
    struct cpython_walk *walk = cpython_walk_of(sample);
    struct cpython_frame *frame = record_end(sample);
    const __u64 address = walk->frame;
    const __u8 *bytes = (const __u8 *)walk->words;
    if (address == 0 || !frame) {
        return end_walk(walk, frame ? CPYTHON_WHOLE : CPYTHON_TOO_DEEP);
    }
    if (read_object(sleeper, walk->words, 72, address) != 0) {
        return end_walk(walk, CPYTHON_BROKEN);
    }
    /* The low bits of the pointer are tags from 3.14 on. */
    const __u64 code = (walk->record.layout == CPYTHON_3_11 ? walk->words[4] : walk->words[0]) & -4;
    walk->frame = walk->record.layout == CPYTHON_3_11 ? walk->words[6] : walk->words[1];
    if ((walk->record.layout == CPYTHON_3_12 && bytes[70] == 3) ||
        !read_code_object(sleeper, walk, code)) {
        add_mark(sample, address);
        return 0;
    }
    *frame = (struct cpython_frame){.address = code,
                                    .header_hash = cpython_header_hash(code, &walk->object),
                                    .instruction = walk->words[7] - code};
    frame->text_hash = cpython_read_code(read_object, sleeper, walk->record.layout, &walk->object,
                                         &walk->code, &walk->texts);
    walk->used += sizeof *frame;
    add_texts(sleeper, sample, frame);
    if (walk->record.layout == CPYTHON_3_11 && bytes[68] != 0) {
        /* A throw links generators into the running call, with the marks of their last resume. */
        const __u64 outer = pointer_at(sleeper, walk->c_frame + 16);
        if (pointer_at(sleeper, outer + 8) == walk->frame) {
            add_mark(sample, walk->c_frame);
            walk->c_frame = outer;
        }
    }
    return 0;
}

/* For the running task the steps are global functions, as Linux 5.15 has no bpf_loop(). */
__noinline int search_own_keys(__u32 slot, __u32 block) {
    struct profiler_sample *sample = bpf_map_lookup_elem(&scratch, &slot);
    return settings.with_cpython && sample && search_keys(NULL, sample, block);
}

__noinline int add_own_frame(__u32 slot) {
    struct profiler_sample *sample = bpf_map_lookup_elem(&scratch, &slot);
    return !settings.with_cpython || !sample || add_next_frame(NULL, sample);
}

enum { FRAMES_IN_ROUND = 32 };

__noinline int add_own_frames(__u32 slot) {
    for (int i = 0; i < FRAMES_IN_ROUND; i++) {
        if (add_own_frame(slot)) {
            return 1;
        }
    }
    return 0;
}

/* For a sleeper they are callbacks, as a global function cannot take a task. */
static long search_sleepers_keys(__u32 block, struct task_struct **sleeper) {
    struct profiler_sample *sample = visited_sample();
    return !sample || !*sleeper || search_keys(*sleeper, sample, block);
}

static long add_sleepers_frame(__u32 index __attribute__((unused)), struct task_struct **sleeper) {
    struct profiler_sample *sample = visited_sample();
    return !sample || !*sleeper || add_next_frame(*sleeper, sample);
}

/* Returns the thread's top frame, or 0. */
static __always_inline __u64 find_top_frame(struct task_struct *sleeper, __u32 slot,
                                            struct cpython_walk *walk) {
    find_key_blocks(sleeper, walk);
    walk->record.layout = 0;
    if (sleeper) {
        struct task_struct *task = sleeper;
        bpf_loop(KEY_BLOCKS, search_sleepers_keys, &task, 0);
    } else {
        for (__u32 block = 0; block < KEY_BLOCKS && !search_own_keys(slot, block); block++) {
        }
    }
    walk->c_frame = walk->words[7];
    switch (*(volatile __u32 *)&walk->record.layout) {
    case CPYTHON_3_11:
        return pointer_at(sleeper, walk->c_frame + 8);
    case CPYTHON_3_12:
        return pointer_at(sleeper, walk->c_frame);
    case CPYTHON_3_13_ON:
        return walk->words[9];
    default:
        return 0;
    }
}

/* Writes the record at the offset `start` in the sample, and sets the sample's `cpython_bytes`. */
static __always_inline void copy_cpython_frames(struct task_struct *task,
                                                struct task_struct *sleeper, __u32 slot,
                                                struct profiler_sample *sample, __u64 start) {
    struct cpython_walk *walk = cpython_walk_of(sample);
    walk->thread_pointer = THREAD_POINTER(task);
    walk->start = start;
    walk->frame = find_top_frame(sleeper, slot, walk);
    if (walk->frame == 0) {
        return;
    }
    walk->used = sizeof walk->record;
    walk->code_type = 0;
    walk->record.end = CPYTHON_TOO_DEEP;
    __builtin_memset(walk->sent, 0, sizeof walk->sent);
    if (sleeper) {
        struct task_struct *visited_task = sleeper;
        bpf_loop(CPYTHON_MOST_FRAMES, add_sleepers_frame, &visited_task, 0);
    } else {
        for (int i = 0; i < CPYTHON_MOST_FRAMES / FRAMES_IN_ROUND && !add_own_frames(slot); i++) {
        }
    }
    start = *(volatile __u64 *)&walk->start;
    if (start <= most_native_bytes()) {
        *(struct cpython_record *)((void *)sample + start) = walk->record;
        sample->cpython_bytes = walk->used;
    }
}

#endif
