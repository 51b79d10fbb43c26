/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/* What the profiler's BPF programs and the library share. */
#ifndef PERFATTACH_BPF_PROFILER_H
#define PERFATTACH_BPF_PROFILER_H

#include "cpython.h"

#include <linux/types.h>

enum {
    PROFILER_MAX_FRAMES = 127, /* of each walk by frame pointer: the kernel's default limit */
    PROFILER_CHUNK = 4096,     /* no page is smaller */
    PROFILER_REGISTERS = 34,
    PROFILER_DEEPEST_CGROUP = 64,   /* the deepest level of a v1 cgroup used as a filter */
    PROFILER_HANDLER_BYTES = 32768, /* the most bytes copied from an alternate signal stack */
    PROFILER_STRIPES = 64,
    PROFILER_EVENTS = 8,
    PROFILER_THREAD_BYTES = 248, /* of an entry in a wall-clock profile's table of threads */
    PROFILER_RECENT = 1024,      /* entries in the per-process caches, indexed by pid modulo this */
    PROFILER_LABEL_BYTES = 4096, /* a goroutine's labels take less, with their headers */
    PROFILER_GO_LABELS = 16,     /* the most labels of a goroutine */
    PROFILER_HINT_WAYS = 4,      /* processes that can share a pid modulo PROFILER_RECENT */
};

/* The bytes below the stack pointer that a function may use. A stack copy starts with them. */
#if defined(__TARGET_ARCH_x86) || defined(__x86_64__)
enum { PROFILER_RED_ZONE = 128 };
#else
enum { PROFILER_RED_ZONE = 0 };
#endif

enum profiler_filter {
    PROFILER_FILTER_NONE,
    PROFILER_FILTER_THREAD,
    PROFILER_FILTER_PROCESS,
    PROFILER_FILTER_FAMILY,
    PROFILER_FILTER_CGROUP,
    PROFILER_FILTER_CGROUP_V1,
    PROFILER_FILTER_NAMESPACES,
};

enum profiler_wait { PROFILER_RUNNABLE, PROFILER_BLOCKED, PROFILER_WAIT_KINDS };

/* Constant after load, so the verifier removes the code for unused options. */
struct profiler_settings {
    __u64 cgroup_id; /* of the cgroup to filter by */
    /* By event. If not 0, its hits are merged into a sample about every this many ns. */
    __u64 intervals[PROFILER_EVENTS];
    __u32 events;
    __u32 most_frames;    /* of a walk by the kernel */
    __u32 precise_events; /* a bit for each */
    __u32 v1_hierarchy;   /* that of the perf_event controller, or 0 if cgroup2 has it */
    __u32 filter;
    __u32 filter_hierarchy; /* that of `cgroup_id` */
    __u32 cpus;             /* one more than the highest possible CPU */
    __u32 is_wall;
    __u32 wanted_waits;  /* a bit for each profiler_wait whose stacks are wanted */
    __u32 pid_namespace; /* inode of the namespace whose pids to use; 0 for the initial one */
    __u32 with_idle;
    __u32 with_kernel;
    __u32 with_user;
    __u32 with_labels;  /* of goroutines; they take reads of user memory */
    __u32 with_cpython; /* only with a stack copy */
    __u32 stack_bytes;  /* 0 copies no stack */
    __u32 wake_at;      /* the unread bytes at which the collector is woken */
};

/* Mapped into the library. */
struct profiler_state {
    /* The sum of the first event's periods, before filtering. Striped by CPU; only a row's first
     * word is used. */
    __u64 fired[PROFILER_STRIPES][8];
    __u64 dropped;         /* samples for which the ring had no room */
    __u64 target;          /* the target's tid or pid; 0 once that id has been reused */
    __u64 wait_period;     /* the nanoseconds of short waits that one sample stands for */
    __u64 cut_at;          /* the time up to which a pass of the task iterator reports */
    __s64 queue_clock_lag; /* from the run queues' clock to the monotonic one, in that pass */
    __u64 unfollowed;      /* times that a thread found no room in the table of threads */
    __u64 is_preview;      /* that pass only shows the stacks of long waits, and counts nothing */
    __u64 announced[PROFILER_RECENT]; /* image + layout at the last wakeup of the collector */
    __u64 shallow[PROFILER_RECENT];   /* images whose stacks need only a short copy */
    __u64 native[PROFILER_RECENT];    /* image + layout of those that run neither Go nor CPython */
    __u64 previewed[PROFILER_RECENT]; /* images whose waits a preview shows */
    __u8 poison[PROFILER_CHUNK];      /* copied in place of a stack page that is not resident */
};

/* Where a Go program keeps its labels. It is read and written as one word. */
struct profiler_go_hint {
    __u32 process;        /* from profiler_process_mark() */
    __s16 tls_word;       /* from the thread pointer to the variable that holds g */
    __u8 curg_word;       /* in struct m */
    __u8 labels_word : 7; /* in struct g */
    __u8 are_in_map : 1;  /* and not in a slice */
};

/* What the library has learnt of the sampled programs. It is mapped into the library. */
struct profiler_hints {
    __u64 go[PROFILER_RECENT][PROFILER_HINT_WAYS];
    /* The high halves of the ids of code objects whose texts it has, indexed by the low halves. */
    __u32 cpython[CPYTHON_KNOWN_CODES];
};

/* Identifies a process between two execs, by what both procfs and BPF can see. It is never 0. */
static inline __u32 profiler_process_mark(__u64 pid, __u64 start_of_stack, __u64 end_of_code) {
    const __u64 odd = 0x9e3779b97f4a7c15;
    return (__u32)((((pid * odd + start_of_stack) * odd + end_of_code) * odd) >> 32) | 1;
}

enum { PROFILER_GO_UNREADABLE = -1, PROFILER_GO_NO_THREAD = -2 };

/* A goroutine's labels are a word with their number, or with one of the two above. Keys and values
 * follow in turn, each as this header and then its bytes, padded to a word. */
struct profiler_go_string {
    __u64 address;
    __u32 size;
    __u32 is_copied; /* 0 if its page was not resident */
};

/* A CPU's progress toward its next sample, when an event has an interval. */
struct profiler_gathering {
    __u64 total;
    __u64 pending;
    __u64 threshold;
    __u64 sampled_at;
};

/* The scheduler's totals for one thread, at one time. */
struct profiler_reading {
    __u64 time;
    __u64 ran;
    __u64 waited; /* for a CPU */
    __u64 sleeps; /* the times that it has blocked */
    __u64 is_blocked;
};

struct profiler_totals {
    __u64 thread;  /* identifies it; 0 if there are no readings */
    __u64 is_last; /* the thread has exited, or left the filter */
    struct profiler_reading first;
    struct profiler_reading latest;
};

/* What a wall-clock profile adds to a sample. It is all zero in a sample of a running thread. */
struct profiler_wall {
    __u64 waits[PROFILER_WAIT_KINDS];   /* the nanoseconds that the sample's stack stands for */
    __u64 lengths[PROFILER_WAIT_KINDS]; /* of the wait itself, if it is over */
    struct profiler_totals totals;
};

struct profiler_task {
    __u64 time;
    __u64 mount_namespace;
    __u64 cgroup;
    __u64 image;  /* differs between processes, changes at exec, and is never 0 */
    __u64 layout; /* changes when code is mapped or unmapped */
    __u32 pid;
    __u32 tid;
    __u64 cgroup_is_v1;
    char comm[16];
};

/* A thread's last record. In the ring, its size tells it from a sample. */
struct profiler_exit {
    struct profiler_task task;
    struct profiler_totals totals;
};

/* Followed by the labels, the kernel, user and managed frames, the stack bytes, and from the next
 * word on CPython's record. */
struct profiler_sample {
    struct profiler_task task;
    struct profiler_wall wall;
    __u64 precise_address;
    __u64 interrupted_at; /* start address of a second stack, whose bytes follow the first's */
    __u64 period;
    __u64 event; /* its index among the profiler's */
    __u64 managed_left_at;
    __u64 managed_record;
    __u32 kernel_frames;
    __u32 user_frames;
    __u32 managed_frames;
    __u32 stack_bytes;
    __u32 interrupted_bytes;
    __u32 is_copy_full;
    __u32 has_registers;
    __u32 label_bytes;    /* 0 if the process has no hint */
    __u32 cpython_bytes;  /* 0 if the thread runs no Python code */
    __u16 is_preview;     /* only the task iterator sets it */
    __u16 is_native_only; /* neither a goroutine's stack nor CPython's frames were looked for */
    __u64 registers[PROFILER_REGISTERS];
};

#endif
