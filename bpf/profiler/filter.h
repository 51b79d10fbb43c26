/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/* Which tasks are sampled. */
#ifndef PERFATTACH_BPF_PROFILER_FILTER_H
#define PERFATTACH_BPF_PROFILER_FILTER_H

#include "../cgroups.h"
#include "globals.h"

enum { DEEPEST_PID_NAMESPACE = 32 };

/* A byte for each pid, so the map cannot fill up and exited processes need not be removed. */
struct family_page {
    __u8 is_member[PROFILER_CHUNK];
};
struct {
    __uint(type, BPF_MAP_TYPE_ARRAY);
    __uint(map_flags, BPF_F_MMAPABLE);
    __uint(max_entries, 1);
    __type(key, __u32);
    __type(value, struct family_page);
} family SEC(".maps");

struct {
    __uint(type, BPF_MAP_TYPE_CGROUP_ARRAY);
    __uint(max_entries, 1);
    __uint(key_size, sizeof(__u32));
    __uint(value_size, sizeof(__u32));
} cgroup SEC(".maps");

struct {
    __uint(type, BPF_MAP_TYPE_HASH);
    __uint(max_entries, 1);
    __uint(key_size, sizeof(__u64));
    __uint(value_size, sizeof(__u32));
} namespaces SEC(".maps");

/* A task's id in the library's pid namespace, or 0 if it has none there. */
static __noinline __u32 id_of(struct task_struct *task) {
    if (settings.pid_namespace == 0) {
        return BPF_CORE_READ(task, pid);
    }
    struct pid *pid = BPF_CORE_READ(task, thread_pid);
    const __u32 deepest = BPF_CORE_READ(pid, level);
    const char *numbers = (const char *)&pid->numbers;
    for (__u32 level = 0; level <= DEEPEST_PID_NAMESPACE && level <= deepest; level++) {
        struct upid *number = (struct upid *)(numbers + level * bpf_core_type_size(struct upid));
        if (BPF_CORE_READ(number, ns, ns.inum) == settings.pid_namespace) {
            return BPF_CORE_READ(number, nr);
        }
    }
    return 0;
}

/* The same for a pointer whose type the verifier knows, which can be read without a helper. */
static __always_inline __u32 typed_id_of(struct task_struct *task) {
    return settings.pid_namespace == 0 ? task->pid : id_of(task);
}

static __always_inline __u8 *membership(__u32 pid) {
    const __u32 index = pid / PROFILER_CHUNK;
    struct family_page *page = bpf_map_lookup_elem(&family, &index);
    return page ? &page->is_member[pid % PROFILER_CHUNK] : NULL;
}

static __always_inline int is_in_family(__u32 pid) {
    const __u8 *member = membership(pid);
    return pid != 0 && member && *member;
}

/* Runs for every new task before it is scheduled, so a reused id cannot pass the filter. */
SEC("raw_tp/sched_process_fork")
int perfattach_fork(struct bpf_raw_tracepoint_args *context) {
    struct task_struct *parent = (struct task_struct *)context->args[0];
    const __u32 child = id_of((struct task_struct *)context->args[1]);
    if (child == state.target) {
        state.target = 0;
    }
    if (settings.filter == PROFILER_FILTER_FAMILY) {
        const int inherits = is_in_family(id_of(BPF_CORE_READ(parent, group_leader)));
        __u8 *member = membership(child);
        if (member) {
            *member = inherits;
        }
    }
    return 0;
}

/* bpf_current_task_under_cgroup() supports only cgroup2 and the running task. This is global, so
 * that the verifier checks its loop once. Older verifiers check it even if nothing calls it, hence
 * the first test. */
__noinline int is_under_cgroup(__u64 task) {
    if (settings.cgroup_id == 0) {
        return 0;
    }
    struct cgroup *own = cgroup_of((struct task_struct *)task, settings.filter_hierarchy);
    const __u32 deepest = BPF_CORE_READ(own, level);
    for (__u32 level = 0; level <= PROFILER_DEEPEST_CGROUP && level <= deepest; level++) {
        if (ancestor_id(own, level) == settings.cgroup_id) {
            return 1;
        }
    }
    return 0;
}

static __always_inline __u64 mount_namespace_of(struct task_struct *task) {
    return BPF_CORE_READ(task, nsproxy, mnt_ns, ns.inum);
}

static __always_inline __u32 process_id_of(struct task_struct *task) {
    return id_of(BPF_CORE_READ(task, group_leader));
}

/* The verifier lets a global function take only numbers, and this is one to it. */
static __always_inline __u64 address_of(struct task_struct *task) {
    __u64 address = 0;
    bpf_probe_read_kernel(&address, sizeof address, &task);
    return address;
}

/* For the filters by one thread and by one process. */
static __always_inline int is_target(struct task_struct *task) {
    const int is_thread = settings.filter == PROFILER_FILTER_THREAD;
    return state.target != 0 && typed_id_of(is_thread ? task : task->group_leader) == state.target;
}

/* `is_current` must be a constant: a sleepable program may not even mention the map `cgroup`. */
static __always_inline int passes(struct task_struct *task, int is_current) {
    switch (settings.filter) {
    case PROFILER_FILTER_THREAD:
        return state.target != 0 && id_of(task) == state.target;
    case PROFILER_FILTER_PROCESS:
        return state.target != 0 && process_id_of(task) == state.target;
    case PROFILER_FILTER_FAMILY:
        return is_in_family(process_id_of(task));
    case PROFILER_FILTER_CGROUP:
        return is_current ? bpf_current_task_under_cgroup(&cgroup, 0) == 1
                          : is_under_cgroup(address_of(task));
    case PROFILER_FILTER_CGROUP_V1:
        return is_under_cgroup(is_current ? bpf_get_current_task() : address_of(task));
    case PROFILER_FILTER_NAMESPACES: {
        const __u64 mount_namespace = mount_namespace_of(task);
        return bpf_map_lookup_elem(&namespaces, &mount_namespace) != NULL;
    }
    default:
        return 1;
    }
}

/* Whether a thread can enter or leave the filter during its life. */
static __always_inline int is_filter_by_place(void) {
    return settings.filter >= PROFILER_FILTER_CGROUP;
}

#endif
