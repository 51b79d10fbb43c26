/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/* The counter table: meter.bpf.c writes it, and the library reads it from mapped memory. */
#ifndef PERFATTACH_BPF_METER_H
#define PERFATTACH_BPF_METER_H

#include <linux/types.h>

/*
 * A row is what one cgroup has been charged on one CPU. It has a word for each counter, of which
 * the last is a clock. The next word counts the mix-ups: time slices that may have been charged to
 * the wrong cgroup. A group that can be multiplexed ends in a timer, whose word is the group's
 * running time; its enabled time is a further word, after the mix-ups.
 */
enum {
    METER_MAX_COUNTERS = 65,
    METER_MAX_WORDS = 98,
    METER_MAX_DEPTH = 32, /* nesting depth of watched cgroups */
    METER_NAME_BYTES = 256,
};

/* A slot is a row on each CPU. */
enum { METER_TOTALS, METER_OVERFLOW, METER_FIRST_CGROUP };

enum meter_slot_state { METER_FREE, METER_LIVE, METER_REMOVED };

struct meter_settings {
    __u32 cpus; /* one more than the highest possible CPU */
    __u32 slots;
    __u32 counters;
    __u32 words;
    __u32 has_timers;
    __u32 follows_tree;
    __u32 hierarchy;                       /* of the cgroups; 0 is cgroup2 */
    __u8 enabled_word[METER_MAX_COUNTERS]; /* for a timer; otherwise 0 */
};

struct meter_state {
    __u64 changes;    /* grows after a slot's state has changed */
    __u32 missed;     /* set when a cgroup without a slot is created or removed */
    __u32 overflowed; /* set when the overflow slot is charged */
};

struct meter_slot {
    __u64 id;
    __u64 state;  /* written last */
    __u32 parent; /* the next slot to charge; METER_TOTALS ends the chain */
    __u16 depth;
    __u16 is_late; /* the cgroup may have run before it had the slot */
    char name[METER_NAME_BYTES];
};

/* Where a cgroup's counts go. */
struct meter_payer {
    __u64 cgroup; /* kernel address */
    __u32 slot;   /* its own, or its nearest ancestor's */
    __u32 overflows;
};

struct meter_cpu {
    __u64 sequence; /* odd while this CPU's rows change */
    __u64 is_on;
    __u64 task; /* kernel address of the running task */
    struct meter_payer payer;
    __u64 last[METER_MAX_COUNTERS];
    __u64 delta[METER_MAX_WORDS];
} __attribute__((aligned(64)));

#endif
