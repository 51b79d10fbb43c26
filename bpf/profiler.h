/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/* What the profiler's BPF programs and the library share. */
#ifndef PERFATTACH_BPF_PROFILER_H
#define PERFATTACH_BPF_PROFILER_H

#include <linux/types.h>

enum {
    PROFILER_MAX_FRAMES = 127, /* of each walk by frame pointer: the kernel's default limit */
    PROFILER_CHUNK = 4096,     /* no page is smaller */
    PROFILER_REGISTERS = 34,
    PROFILER_DEEPEST_CGROUP = 64,   /* the level of a version 1 cgroup that is a filter */
    PROFILER_HANDLER_BYTES = 32768, /* the most of a signal handler's own stack */
    PROFILER_STRIPES = 64,
    PROFILER_RECENT = 1024, /* slots for remembering processes, by their pid's remainder */
};

/* The bytes below the stack pointer that a function may use, and that a copy begins with. */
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

/* Fixed at load, so the verifier removes what is not asked for. */
struct profiler_settings {
    __u64 v1_cgroup; /* the id of the one to filter by */
    __u64 interval;  /* if not 0, events are gathered into a sample for about so many nanoseconds */
    __u32 most_frames; /* of a walk by the kernel */
    __u32 is_precise;
    __u32 v1_hierarchy; /* that of the perf_event controller, or 0 if cgroup2 has it */
    __u32 filter;
    __u32 pid_namespace; /* whose pids to use, by inode; 0 for the root's */
    __u32 with_idle;
    __u32 with_kernel;
    __u32 with_user;
    __u32 stack_bytes; /* 0 copies no stack, and reads no user memory */
    __u32 wake_at;     /* the unread bytes at which the collector is woken */
};

/* Mapped into the library. */
struct profiler_state {
    /* The periods of all firings, before the filter. CPUs use the first word of different rows. */
    __u64 fired[PROFILER_STRIPES][8];
    __u64 dropped; /* samples for which the ring had no room */
    __u64 target;  /* the thread or process; 0 once another has been given its id */
    __u64 announced[PROFILER_RECENT]; /* what the collector was last woken for */
    __u64 shallow[PROFILER_RECENT];   /* images whose stacks need only a short copy */
    __u8 poison[PROFILER_CHUNK];      /* stands in for an absent page of a stack */
};

/* Where a CPU is on the way to its next sample, if events are gathered. */
struct profiler_gathering {
    __u64 total;
    __u64 pending;
    __u64 threshold;
};

/* The frames of the kernel, the user and a managed stack, and then the stack bytes, follow it. */
struct profiler_sample {
    struct profiler_gathering gathering; /* it stays in the draft from sample to sample */
    __u64 precise_address;
    __u64 interrupted_at; /* the start of the bytes of a second stack, which follow the first's */
    __u64 time;
    __u64 period;
    __u64 mount_namespace;
    __u64 cgroup;
    __u64 image;  /* differs between processes, changes at exec, and is never 0 */
    __u64 layout; /* changes when code is mapped or unmapped */
    __u64 managed_left_at;
    __u64 managed_record;
    __u32 pid;
    __u32 tid;
    __u32 kernel_frames;
    __u32 user_frames;
    __u32 managed_frames;
    __u32 stack_bytes;
    __u32 interrupted_bytes;
    __u32 is_copy_full;
    __u32 has_registers;
    __u32 cgroup_is_v1;
    char comm[16];
    __u64 registers[PROFILER_REGISTERS];
};

#endif
