/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/* Filters samples in the kernel, and streams those that pass to the library. */
#include <linux/bpf.h>

#include "cgroups.h"
#include "goroutine.h"
#include "profiler.h"
#include "user_stack.h"

#include <linux/bpf_perf_event.h>

char program_license[] SEC("license") = "Dual MIT/GPL";

enum {
    FRAME_BYTES = PROFILER_MAX_FRAMES * sizeof(__u64),
    SHALLOW_BYTES = 1024,
    DEEPEST_PID_NAMESPACE = 32,
    ROOT_CGROUP_ID = 1,
};

const volatile struct profiler_settings settings;
struct profiler_state state;

/* The library sets those sizes of maps that depend on its options. */
struct {
    __uint(type, BPF_MAP_TYPE_RINGBUF);
} samples SEC(".maps");

/* Where each CPU builds its sample. A per-CPU map's values are limited to 32 KiB. */
struct {
    __uint(type, BPF_MAP_TYPE_ARRAY);
    __uint(key_size, sizeof(__u32));
    __uint(value_size, sizeof(struct profiler_sample));
} scratch SEC(".maps");

/* A byte for each pid, so that no process ever has to be removed and it cannot fill up. */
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

static __always_inline __u8 *membership(__u32 pid) {
    const __u32 index = pid / PROFILER_CHUNK;
    struct family_page *page = bpf_map_lookup_elem(&family, &index);
    return page ? &page->is_member[pid % PROFILER_CHUNK] : NULL;
}

static __always_inline int is_in_family(__u32 pid) {
    const __u8 *member = membership(pid);
    return pid != 0 && member && *member;
}

/* Every new task passes here before it first runs, so a reused id never inherits a place. */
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

/* bpf_current_task_under_cgroup() knows cgroup2 only. This is global, so that the verifier goes
 * through its loop once. Older verifiers do so even if nothing calls it, hence the first test. */
__noinline int is_under_v1_cgroup(void) {
    if (settings.filter != PROFILER_FILTER_CGROUP_V1) {
        return 0;
    }
    struct cgroup *own =
        cgroup_of((struct task_struct *)bpf_get_current_task(), settings.v1_hierarchy);
    const __u32 deepest = BPF_CORE_READ(own, level);
    for (__u32 level = 0; level <= PROFILER_DEEPEST_CGROUP && level <= deepest; level++) {
        if (ancestor_id(own, level) == settings.v1_cgroup) {
            return 1;
        }
    }
    return 0;
}

/* On a hybrid machine, containers are in the version 1 hierarchy and services only in cgroup2. */
static __always_inline void note_cgroup(struct task_struct *task, struct profiler_sample *sample) {
    sample->cgroup = bpf_get_current_cgroup_id();
    sample->cgroup_is_v1 = 0;
    if (settings.v1_hierarchy != 0) {
        const __u64 id = cgroup_id_of(cgroup_of(task, settings.v1_hierarchy));
        if (id != ROOT_CGROUP_ID || sample->cgroup == ROOT_CGROUP_ID) {
            sample->cgroup = id;
            sample->cgroup_is_v1 = 1;
        }
    }
}

static __always_inline int passes(__u32 pid, __u32 tid, __u64 mount_namespace) {
    switch (settings.filter) {
    case PROFILER_FILTER_THREAD:
        return tid != 0 && tid == state.target;
    case PROFILER_FILTER_PROCESS:
        return pid != 0 && pid == state.target;
    case PROFILER_FILTER_FAMILY:
        return is_in_family(pid);
    case PROFILER_FILTER_CGROUP:
        return bpf_current_task_under_cgroup(&cgroup, 0) == 1;
    case PROFILER_FILTER_CGROUP_V1:
        return is_under_v1_cgroup();
    case PROFILER_FILTER_NAMESPACES:
        return bpf_map_lookup_elem(&namespaces, &mount_namespace) != NULL;
    default:
        return 1;
    }
}

static __always_inline __u64 walk(void *context, __u8 *to, __u64 flags) {
    const long bytes = bpf_get_stack(context, to, FRAME_BYTES, flags);
    /* The verifier follows a mask. A comparison, clang may make on a copy of the value. */
    return bytes > 0 ? bytes & FRAME_BYTES : 0;
}

/* Waking the collector costs more than a sample. It is worth it when the ring is filling, and for
 * new code, whose files must be opened while their process lives. */
static __always_inline __u64 wake_flag(const struct profiler_sample *sample) {
    __u64 *announced = &state.announced[sample->pid % PROFILER_RECENT];
    if (*announced != sample->image + sample->layout) {
        *announced = sample->image + sample->layout;
        return BPF_RB_FORCE_WAKEUP;
    }
    const __u64 unread = bpf_ringbuf_query(&samples, BPF_RB_AVAIL_DATA);
    return unread >= settings.wake_at ? BPF_RB_FORCE_WAKEUP : BPF_RB_NO_WAKEUP;
}

/*
 * Gives the events that a sample now stands for, or 0 if it is not time for one. What is pending at
 * the end goes unsampled, so a threshold is a small part of all so far. It varies, lest it fall in
 * step with a loop.
 */
static __always_inline __u64 gather(struct profiler_sample *sample, __u64 period) {
    struct profiler_gathering *so_far = &sample->gathering;
    so_far->total += period;
    so_far->pending += period;
    if (so_far->pending < so_far->threshold) {
        return 0;
    }
    const __u64 events = so_far->pending;
    const __u64 by_rate = events * settings.interval / (bpf_ktime_get_ns() - sample->time + 1);
    const __u64 usual = by_rate < so_far->total / 64 ? by_rate : so_far->total / 64;
    so_far->pending = 0;
    so_far->threshold = usual / 2 + bpf_get_prandom_u32() % (usual + 1);
    return events;
}

static __always_inline void count_firing(__u32 cpu, __u64 period) {
    __sync_fetch_and_add(&state.fired[cpu % PROFILER_STRIPES][0], period);
}

/* Copies the thread's stack, and the one that a signal handler on another has interrupted. Gives
 * the number of bytes. */
static __always_inline __u64 copy_stacks(struct task_struct *task, struct profiler_sample *sample,
                                         __u8 *to, int is_shallow) {
    const __u64 base = BPF_CORE_READ(task, sas_ss_sp);
    const __u64 size = BPF_CORE_READ(task, sas_ss_size);
    __u64 start = sample->registers[STACK_POINTER] - PROFILER_RED_ZONE;
    __u64 wanted = is_shallow ? SHALLOW_BYTES : settings.stack_bytes;
    const __u64 in_handler = base + size - start;
    if (!is_shallow && in_handler <= size && in_handler <= PROFILER_HANDLER_BYTES &&
        in_handler < wanted) {
        sample->interrupted_at = find_interrupted(base, size);
    }
    if (sample->interrupted_at != 0) {
        sample->stack_bytes =
            copy_stack(start, in_handler, to, wanted, PROFILER_HANDLER_BYTES, state.poison) & -8;
        start = sample->interrupted_at;
    }
    /* Read back, so that the verifier checks the second copy once. */
    const __u64 first = *(volatile __u32 *)&sample->stack_bytes & (2 * PROFILER_HANDLER_BYTES - 1);
    wanted -= first;
    const __u64 last = copy_stack(start, live_bytes(task, start), to + first, wanted,
                                  settings.stack_bytes, state.poison);
    sample->is_copy_full = last == wanted;
    if (sample->interrupted_at != 0) {
        sample->interrupted_bytes = last;
    } else {
        sample->stack_bytes = last;
    }
    return first + last;
}

/* It returns 0, so that the kernel writes no perf sample of its own. */
SEC("perf_event")
int perfattach_take(struct bpf_perf_event_data *context) {
    __u64 period = context->sample_period;
    const __u32 cpu = bpf_get_smp_processor_id();
    if ((__u32)bpf_get_current_pid_tgid() == 0 && !settings.with_idle) {
        count_firing(cpu, period);
        return 0;
    }
    struct task_struct *task = bpf_get_current_task_btf();
    struct task_struct *leader = BPF_CORE_READ(task, group_leader);
    const __u32 pid = id_of(leader);
    const __u32 tid = id_of(task);
    const __u64 mount_namespace = BPF_CORE_READ(task, nsproxy, mnt_ns, ns.inum);
    struct profiler_sample *sample = bpf_map_lookup_elem(&scratch, &cpu);
    if (!sample || !passes(pid, tid, mount_namespace)) {
        count_firing(cpu, period);
        return 0;
    }
    if (settings.interval != 0) {
        period = gather(sample, period);
        if (period == 0) {
            return 0;
        }
    }
    count_firing(cpu, period);
    if (settings.is_precise) {
        sample->precise_address = ((const __u64 *)context)[INSTRUCTION_POINTER];
    }

    struct mm_struct *mm = BPF_CORE_READ(task, mm);
    sample->time = bpf_ktime_get_ns();
    sample->period = period;
    sample->mount_namespace = mount_namespace;
    note_cgroup(task, sample);
    sample->image = BPF_CORE_READ(leader, start_time) + BPF_CORE_READ(leader, self_exec_id) + 1;
    sample->layout = BPF_CORE_READ(mm, exec_vm);
    sample->pid = pid;
    sample->tid = tid;
    bpf_get_current_comm(sample->comm, sizeof sample->comm);

    __u8 *tail = (__u8 *)(sample + 1);
    const int with_user =
        settings.with_user && mm && !(BPF_CORE_READ(task, flags) & (PF_KTHREAD | PF_IO_WORKER));
    const __u64 kernel = settings.with_kernel ? walk(context, tail, 0) : 0;
    const __u64 user = with_user ? walk(context, tail + kernel, BPF_F_USER_STACK) : 0;
    sample->kernel_frames = kernel / sizeof(__u64);
    sample->user_frames = user / sizeof(__u64);

    __u64 stack = 0;
    __u64 goroutine = 0;
    sample->has_registers = 0;
    sample->goroutine_frames = 0;
    sample->stack_bytes = sample->interrupted_bytes = sample->interrupted_at = 0;
    if (settings.stack_bytes != 0 && with_user && copy_registers(task, sample->registers)) {
        /* Go needs little more than the kernel's walk, unless that has run out. */
        const int is_shallow = state.shallow[pid % PROFILER_RECENT] == sample->image &&
                               user < settings.most_frames * sizeof(__u64);
        sample->has_registers = 1;
        if (!is_shallow) {
            walk_goroutine(task, sample, (__u64 *)(tail + kernel + user));
        }
        /* Given the exact count, the verifier would check the rest once for each value. */
        goroutine =
            (*(volatile __u32 *)&sample->goroutine_frames & PROFILER_MAX_FRAMES) * sizeof(__u64);
        stack = copy_stacks(task, sample, tail + kernel + user + goroutine, is_shallow);
    }
    barrier_var(stack);
    if (stack > settings.stack_bytes) {
        stack = settings.stack_bytes;
    }

    __u64 size = sizeof *sample + kernel + user + goroutine + stack;
    const __u64 largest = sizeof *sample + 3 * FRAME_BYTES + settings.stack_bytes;
    barrier_var(size);
    if (size > largest || bpf_ringbuf_output(&samples, sample, size, wake_flag(sample)) != 0) {
        __sync_fetch_and_add(&state.dropped, 1);
    }
    return 0;
}
