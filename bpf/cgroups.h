/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/* Reads the kernel's cgroup hierarchies. */
#ifndef PERFATTACH_BPF_CGROUPS_H
#define PERFATTACH_BPF_CGROUPS_H

#include "kernel_types.h"

#include <bpf/bpf_core_read.h>
#include <bpf/bpf_helpers.h>

/* Hierarchy 0 is cgroup2. Any other value means the perf_event controller's v1 hierarchy. */
static __always_inline struct cgroup *cgroup_of(struct task_struct *task, __u32 hierarchy) {
    struct css_set *set = BPF_CORE_READ(task, cgroups);
    if (hierarchy == 0) {
        return BPF_CORE_READ(set, dfl_cgrp);
    }
    struct cgroup_subsys_state *controller = 0;
    const __u64 index = bpf_core_enum_value(enum cgroup_subsys_id, perf_event_cgrp_id);
    bpf_probe_read_kernel(&controller, sizeof(void *),
                          (const char *)&set->subsys + index * sizeof(void *));
    return BPF_CORE_READ(controller, cgroup);
}

static __always_inline __u64 cgroup_id_of(struct cgroup *cgroup) {
    return BPF_CORE_READ(cgroup, kn, id);
}

static __always_inline __u32 hierarchy_of(struct cgroup *cgroup) {
    return BPF_CORE_READ(cgroup, root, hierarchy_id);
}

/* A task that is exiting can still run in a cgroup that has been removed. */
static __always_inline int is_removed(struct cgroup *cgroup) {
    return (BPF_CORE_READ(cgroup, self.flags) & CSS_ONLINE) == 0;
}

/* A cgroup is its own ancestor at its own level; the root's level is 0. Not inlined, because in a
 * loop clang would hoist the access to the field that the kernel lacks above the test for it. */
static __noinline __u64 ancestor_id(struct cgroup *cgroup, __u32 level) {
    if (bpf_core_field_exists(cgroup->ancestors)) {
        struct cgroup *ancestor = 0;
        const char *ancestors = (const char *)&cgroup->ancestors;
        bpf_probe_read_kernel(&ancestor, sizeof(void *), ancestors + level * sizeof(void *));
        return cgroup_id_of(ancestor);
    }
    __u64 id = 0;
    const char *ids = (const char *)&((struct cgroup___before_6_1 *)cgroup)->ancestor_ids;
    bpf_probe_read_kernel(&id, sizeof id, ids + level * sizeof id);
    return id;
}

#endif
