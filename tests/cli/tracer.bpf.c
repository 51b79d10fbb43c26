/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/* A program of each tracing type, which sends what it sees of cli_traced. */
#include <linux/bpf.h>
#include <linux/ptrace.h>

#include <stdbool.h>

#include <bpf/bpf_helpers.h>
#include <bpf/bpf_tracing.h>
#include <bpf/usdt.bpf.h>

char program_license[] SEC("license") = "Dual MIT/GPL";

struct call {
    int number;
    char from[8];
};
const struct call *keeps_its_type;

struct place {
    __u32 pid;
    int stack_id;
};

struct {
    __uint(type, BPF_MAP_TYPE_PERF_EVENT_ARRAY);
    __uint(key_size, 4);
    __uint(value_size, 4);
} calls SEC(".maps");

struct {
    __uint(type, BPF_MAP_TYPE_RINGBUF);
    __uint(max_entries, 65536);
    __type(value, struct place);
} places SEC(".maps");

struct {
    __uint(type, BPF_MAP_TYPE_STACK_TRACE);
    __uint(max_entries, 4096);
    __uint(key_size, 4);
    __uint(value_size, 32 * 8);
} stacks SEC(".maps");

static __always_inline int send(void *context, struct call call) {
    bpf_perf_event_output(context, &calls, BPF_F_CURRENT_CPU, &call, sizeof call);
    return 1;
}

/* It runs in every task, and other tests make the same calls, so it looks for a name of its own. */
SEC("tracepoint/syscalls/sys_enter_close")
int on_close(const long *context) {
    const long number = context[2] - 70000;
    char name[16];
    bpf_get_current_comm(name, sizeof name);
    return number > 0 && number < 4 && name[0] == '@'
               ? send((void *)context, (struct call){(int)number, "close"})
               : 1;
}

SEC("uprobe/cli_traced:traced")
int BPF_KPROBE(on_entry, int number) {
    return send(ctx, (struct call){number, "uprobe"});
}

SEC("usdt/cli_traced:tests:number")
int BPF_USDT(on_probe, int number) {
    struct place place = {bpf_get_current_pid_tgid() >> 32,
                          (int)bpf_get_stackid(ctx, &stacks, BPF_F_USER_STACK)};
    bpf_ringbuf_output(&places, &place, sizeof place, 0);
    return send(ctx, (struct call){number, "usdt"});
}

struct line {
    int number;
    char text[200];
    int unsent;
};
const struct line *keeps_this_type_too;

SEC("uprobe")
int send_short_record(void *context) {
    struct call start = {7, "ab\0stale"};
    bpf_perf_event_output(context, &calls, BPF_F_CURRENT_CPU, &start, sizeof start);
    return 1;
}

struct {
    __uint(type, BPF_MAP_TYPE_PROG_ARRAY);
    __uint(max_entries, 1);
    __uint(key_size, 4);
    __array(values, int(void *));
} steps SEC(".maps") = {.values = {send_short_record}};

SEC("?uprobe/cli_traced:main")
int on_main(void *context) {
    bpf_tail_call(context, &steps, 0);
    return 1;
}

__u64 kernel_hits;

SEC("kprobe/do_exit")
int on_exit(void *context) {
    (void)context;
    kernel_hits++;
    return 1;
}
