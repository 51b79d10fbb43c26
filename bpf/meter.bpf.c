/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/* Charges what each CPU's counters have counted to the cgroup that ran, and to its ancestors. */
#include <linux/bpf.h>

#include "cgroups.h"
#include "meter.h"

#include <asm-generic/errno-base.h>

char program_license[] SEC("license") = "Dual MIT/GPL";

enum { DEEPEST_LEVEL = 2 * METER_MAX_DEPTH, MAX_ERRNO = 4095 };

const volatile struct meter_settings settings;
struct meter_state state;

/* The library sets the sizes of all maps. The key here is counter * cpus + cpu. */
struct {
    __uint(type, BPF_MAP_TYPE_PERF_EVENT_ARRAY);
    __uint(key_size, sizeof(__u32));
    __uint(value_size, sizeof(__u32));
} counters SEC(".maps");

struct {
    __uint(type, BPF_MAP_TYPE_ARRAY);
    __uint(map_flags, BPF_F_MMAPABLE);
    __uint(key_size, sizeof(__u32));
    __uint(value_size, sizeof(struct meter_cpu));
} cpus SEC(".maps");

/* The key is cpu * slots + slot, so that no two CPUs write to the same memory. */
struct {
    __uint(type, BPF_MAP_TYPE_ARRAY);
    __uint(map_flags, BPF_F_MMAPABLE);
    __uint(key_size, sizeof(__u32));
    __uint(value_size, sizeof(__u64));
} rows SEC(".maps");

struct {
    __uint(type, BPF_MAP_TYPE_ARRAY);
    __uint(map_flags, BPF_F_MMAPABLE);
    __uint(key_size, sizeof(__u32));
    __uint(value_size, sizeof(struct meter_slot));
} slots SEC(".maps");

struct {
    __uint(type, BPF_MAP_TYPE_HASH);
    __uint(key_size, sizeof(__u64));
    __uint(value_size, sizeof(__u32));
} slot_by_id SEC(".maps");

struct {
    __uint(type, BPF_MAP_TYPE_QUEUE);
    __uint(value_size, sizeof(__u32));
} free_slots SEC(".maps");

/*
 * The functions with loops are global and take only scalars, so the verifier checks each once, not
 * once for every path that reaches it. On Linux 6.1 the latter would take seconds.
 */

/* The slot of the nearest ancestor that has one. */
__noinline __u32 slot_above(__u64 address) {
    struct cgroup *cgroup = (struct cgroup *)address;
    const int own_level = BPF_CORE_READ(cgroup, level);
    const int first = own_level > DEEPEST_LEVEL ? DEEPEST_LEVEL : own_level - 1;
    for (int step = 0; step <= DEEPEST_LEVEL && step <= first; step++) {
        const __u64 id = ancestor_id(cgroup, first - step);
        const __u32 *slot = bpf_map_lookup_elem(&slot_by_id, &id);
        if (slot) {
            return *slot;
        }
    }
    return METER_TOTALS;
}

static __always_inline __u32 nearest_slot(struct cgroup *cgroup, int *has_own_slot) {
    const __u64 id = cgroup_id_of(cgroup);
    const __u32 *slot = bpf_map_lookup_elem(&slot_by_id, &id);
    *has_own_slot = slot != NULL;
    return slot ? *slot : slot_above((__u64)cgroup);
}

/* Debian's 6.12 lacks bpf_perf_event_read_value(), which would also return the times. */
static __always_inline __u64 read_counter(__u32 counter, __u32 cpu) {
    return bpf_perf_event_read(&counters, counter * settings.cpus + cpu);
}

static __always_inline int is_error(__u64 reading) {
    return reading >= (__u64)-MAX_ERRNO;
}

/* A counter's value drops when the counter is reopened. */
static __always_inline __u64 growth(__u64 before, __u64 now) {
    return is_error(now) || now < before ? 0 : now - before;
}

__noinline int take_deltas(__u32 number) {
    struct meter_cpu *cpu = bpf_map_lookup_elem(&cpus, &number);
    const __u32 clock = settings.counters - 1;
    if (!cpu || clock >= METER_MAX_COUNTERS) {
        return 0;
    }
    /* The timers are read after this clock read, and were last read before the previous one. So a
     * timer that ran the whole time has grown by at least `least`. */
    const __u32 has_timers = settings.has_timers;
    const __u64 least = has_timers ? growth(cpu->last[clock], read_counter(clock, number)) : 0;
    for (__u32 counter = 0; counter <= clock; counter++) {
        const __u64 now = read_counter(counter, number);
        const __u32 enabled = settings.enabled_word[counter];
        cpu->delta[counter] = growth(cpu->last[counter], now);
        if (!is_error(now)) {
            cpu->last[counter] = now;
        }
        /* On a hybrid machine a group can be for the other kind of core. */
        if (enabled != 0 && enabled < METER_MAX_WORDS) {
            cpu->delta[enabled] = now != (__u64)-ENOENT;
        }
    }
    for (__u32 timer = 0; has_timers && timer < clock; timer++) {
        const __u32 enabled = settings.enabled_word[timer];
        if (enabled != 0 && enabled < METER_MAX_WORDS && cpu->delta[enabled]) {
            cpu->delta[enabled] = cpu->delta[clock];
            if (cpu->delta[timer] > 0 && cpu->delta[timer] >= least) {
                cpu->delta[timer] = cpu->delta[clock];
            }
        }
    }
    return 0;
}

/* Zeroes the deltas, and sets the mix-up word, which take_deltas() does not touch. */
__noinline int set_mix_ups(__u32 number, __u32 mix_ups) {
    struct meter_cpu *cpu = bpf_map_lookup_elem(&cpus, &number);
    for (__u32 word = 0; cpu && word < settings.words && word < METER_MAX_WORDS; word++) {
        cpu->delta[word] = word == settings.counters ? mix_ups : 0;
    }
    return 0;
}

__noinline int add_deltas(__u32 number, __u32 slot) {
    const __u32 key = number * settings.slots + slot;
    const struct meter_cpu *cpu = bpf_map_lookup_elem(&cpus, &number);
    __u64 *row = bpf_map_lookup_elem(&rows, &key);
    for (__u32 word = 0; cpu && row && word < settings.words && word < METER_MAX_WORDS; word++) {
        row[word] += cpu->delta[word];
    }
    return 0;
}

__noinline int charge(__u32 number, __u32 slot, __u32 overflows) {
    if (overflows) {
        add_deltas(number, METER_OVERFLOW);
        if (!state.overflowed) {
            state.overflowed = 1;
        }
    }
    for (int depth = 0; depth <= METER_MAX_DEPTH && slot != METER_TOTALS; depth++) {
        add_deltas(number, slot);
        const struct meter_slot *entry = bpf_map_lookup_elem(&slots, &slot);
        slot = entry ? entry->parent : METER_TOTALS;
    }
    return add_deltas(number, METER_TOTALS);
}

static __noinline void find_payer(struct cgroup *cgroup, struct meter_payer *payer) {
    int has_own_slot = 0;
    payer->cgroup = (__u64)cgroup;
    payer->slot = nearest_slot(cgroup, &has_own_slot);
    payer->overflows = settings.follows_tree && payer->slot != METER_TOTALS && !has_own_slot &&
                       !is_removed(cgroup);
}

static __always_inline int is_same_payer(const struct meter_payer *one,
                                         const struct meter_payer *other) {
    return one->slot == other->slot && one->overflows == other->overflows;
}

/* The idle task is in the root cgroup, but is not charged to it. Only the totals get its counts. */
static __always_inline struct cgroup *paying_cgroup(__u64 address) {
    struct task_struct *task = (struct task_struct *)address;
    return BPF_CORE_READ(task, pid) == 0 ? NULL : cgroup_of(task, settings.hierarchy);
}

enum trigger { TASK_CHANGED, FLUSH_AND_RUN, FLUSH_AND_STOP };

/* Charges the cgroup of `task`, which has just run, and switches to the cgroup of `next`. */
static __always_inline int charge_and_switch(__u64 task, __u64 next, enum trigger trigger) {
    const __u32 number = bpf_get_smp_processor_id();
    struct meter_cpu *cpu = bpf_map_lookup_elem(&cpus, &number);
    /* An odd sequence means that this has interrupted another of our programs. */
    if (!cpu || cpu->sequence % 2 != 0 || (trigger == TASK_CHANGED && !cpu->is_on)) {
        return 0;
    }
    /* Some kernels do not trace every switch. The task that is found running is then charged. */
    const struct meter_payer expected = cpu->payer;
    if (cpu->task != task) {
        find_payer(paying_cgroup(task), &cpu->payer);
    }
    cpu->task = next;
    const int is_mixed_up = cpu->is_on && !is_same_payer(&expected, &cpu->payer);
    const int can_wait = trigger == TASK_CHANGED && !is_mixed_up;
    struct cgroup *cgroup = paying_cgroup(next);
    if (can_wait && (__u64)cgroup == cpu->payer.cgroup) {
        return 0;
    }
    struct meter_payer payer;
    find_payer(cgroup, &payer);
    if (can_wait && is_same_payer(&payer, &cpu->payer)) {
        cpu->payer = payer;
        return 0;
    }
    /* Atomic operations that return a value are the only memory barriers that BPF has. */
    const __u64 sequence = __sync_fetch_and_add(&cpu->sequence, 1);
    if (is_mixed_up) {
        set_mix_ups(number, 1);
        charge(number, expected.slot, expected.overflows);
    }
    take_deltas(number);
    if (cpu->is_on) {
        charge(number, cpu->payer.slot, cpu->payer.overflows);
    }
    if (is_mixed_up) {
        set_mix_ups(number, 0);
    }
    cpu->payer = payer;
    cpu->is_on = trigger != FLUSH_AND_STOP;
    __sync_lock_test_and_set(&cpu->sequence, sequence + 2);
    return 0;
}

SEC("raw_tp")
int perfattach_next(struct bpf_raw_tracepoint_args *context) {
    return charge_and_switch(context->args[1], context->args[2], TASK_CHANGED);
}

/* Moving a running task interrupts its CPU, unless the task moves itself. This handles both. */
SEC("raw_tp")
int perfattach_move(__attribute__((unused)) void *context) {
    const __u64 task = bpf_get_current_task();
    return charge_and_switch(task, task, TASK_CHANGED);
}

/* The library runs this on each CPU to flush its counts. */
SEC("raw_tp")
int perfattach_sync(struct bpf_raw_tracepoint_args *context) {
    const __u64 task = bpf_get_current_task();
    return charge_and_switch(task, task, context->args[0] ? FLUSH_AND_RUN : FLUSH_AND_STOP);
}

static __always_inline void publish(struct meter_slot *slot, enum meter_slot_state next_state) {
    __sync_lock_test_and_set(&slot->state, next_state);
    __sync_fetch_and_add(&state.changes, 1);
}

static __always_inline int is_watched(struct cgroup *cgroup) {
    return hierarchy_of(cgroup) == settings.hierarchy;
}

/* No task can enter the cgroup before this has returned. */
SEC("raw_tp")
int perfattach_made(struct bpf_raw_tracepoint_args *context) {
    struct cgroup *cgroup = (struct cgroup *)context->args[0];
    int has_own_slot = 0;
    const __u32 above = is_watched(cgroup) ? nearest_slot(cgroup, &has_own_slot) : METER_TOTALS;
    const struct meter_slot *parent = bpf_map_lookup_elem(&slots, &above);
    if (above == METER_TOTALS || !parent) {
        return 0;
    }
    __u32 number = 0;
    if (parent->id != ancestor_id(cgroup, BPF_CORE_READ(cgroup, level) - 1) ||
        parent->depth >= METER_MAX_DEPTH || bpf_map_pop_elem(&free_slots, &number) != 0) {
        state.missed = 1;
        return 0;
    }
    struct meter_slot *slot = bpf_map_lookup_elem(&slots, &number);
    if (slot) {
        slot->id = cgroup_id_of(cgroup);
        slot->parent = above;
        slot->depth = parent->depth + 1;
        slot->is_late = 0;
        bpf_probe_read_kernel_str(slot->name, sizeof slot->name, BPF_CORE_READ(cgroup, kn, name));
        bpf_map_update_elem(&slot_by_id, &slot->id, &number, BPF_ANY);
        publish(slot, METER_LIVE);
    }
    return 0;
}

SEC("raw_tp")
int perfattach_gone(struct bpf_raw_tracepoint_args *context) {
    struct cgroup *cgroup = (struct cgroup *)context->args[0];
    int has_own_slot = 0;
    const __u32 number = is_watched(cgroup) ? nearest_slot(cgroup, &has_own_slot) : METER_TOTALS;
    const __u64 id = cgroup_id_of(cgroup);
    struct meter_slot *slot = bpf_map_lookup_elem(&slots, &number);
    if (!has_own_slot) {
        if (settings.follows_tree && number != METER_TOTALS) {
            state.missed = 1;
        }
    } else if (slot && bpf_map_delete_elem(&slot_by_id, &id) == 0) {
        /* The library may have seen the removal too. Whoever deletes the id publishes it. */
        publish(slot, METER_REMOVED);
    }
    return 0;
}
