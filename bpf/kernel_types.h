/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/* The few members of the kernel's structs that we read. libbpf finds their offsets at load. */
#ifndef PERFATTACH_BPF_KERNEL_TYPES_H
#define PERFATTACH_BPF_KERNEL_TYPES_H

#include <linux/types.h>

#pragma clang attribute push(__attribute__((preserve_access_index)), apply_to = record)

struct ns_common {
    unsigned int inum;
};

struct mnt_namespace {
    struct ns_common ns;
};

struct pid_namespace {
    struct ns_common ns;
};

struct nsproxy {
    struct mnt_namespace *mnt_ns;
};

struct upid {
    int nr;
    struct pid_namespace *ns;
};

struct pid {
    unsigned int level;
    struct upid numbers[1];
};

struct mm_struct {
    unsigned long exec_vm;
    unsigned long end_code;
    unsigned long start_stack;
};

struct thread_struct {
#if defined(__TARGET_ARCH_x86)
    unsigned long fsbase;
#elif defined(__TARGET_ARCH_arm64)
    struct {
        unsigned long tp_value;
    } uw;
#endif
};

struct kernfs_node {
    const char *name;
    __u64 id;
};

struct cgroup_subsys_state {
    struct cgroup *cgroup;
    unsigned int flags;
};

struct cgroup_root {
    int hierarchy_id;
};

struct cgroup {
    struct cgroup_subsys_state self;
    int level;
    struct kernfs_node *kn;
    struct cgroup_root *root;
    struct cgroup *ancestors[];
};

struct cgroup___before_6_1 {
    int level;
    __u64 ancestor_ids[];
};

enum cgroup_subsys_id { perf_event_cgrp_id };

struct css_set {
    struct cgroup_subsys_state *subsys[1];
    struct cgroup *dfl_cgrp;
};

struct sched_entity {
    __u64 sum_exec_runtime;
};

/* Its times are on the run queues' clock. `last_queued` is 0 unless the task waits for a CPU. */
struct sched_info {
    __u64 run_delay;
    __u64 last_arrival;
    __u64 last_queued;
};

struct task_struct {
    unsigned int __state; /* NOLINT(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp) */
    int on_cpu;           /* a byte in later kernels */
    struct sched_entity se;
    struct sched_info sched_info;
    unsigned long nvcsw;
    unsigned long nivcsw;
    char comm[16];
    unsigned int flags;
    int pid;
    int tgid;
    __u64 start_time;
    __u64 self_exec_id;
    struct task_struct *group_leader;
    struct pid *thread_pid;
    struct nsproxy *nsproxy;
    struct mm_struct *mm;
    struct css_set *cgroups;
    unsigned long sas_ss_sp;
    unsigned long sas_ss_size;
    struct thread_struct thread;
};

struct bpf_iter_meta {
    struct seq_file *seq;
};

struct bpf_iter__task { /* NOLINT(bugprone-reserved-identifier) */
    struct bpf_iter_meta *meta;
    struct task_struct *task;
};

#pragma clang attribute pop

/* Tasks with these flags never run user code, even while they borrow a process's memory. */
enum { PF_IO_WORKER = 0x10, PF_KTHREAD = 0x200000 };

enum { PF_EXITING = 0x4 };
enum { CSS_ONLINE = 1 << 1 };

#endif
