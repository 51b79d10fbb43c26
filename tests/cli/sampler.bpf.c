/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/* Data of every shape that `perfattach attach` prints, with values that the tests know. */
#include <linux/bpf.h>

#include <bpf/bpf_helpers.h>

char program_license[] SEC("license") = "Dual MIT/GPL";

enum colour { RED, GREEN };
struct point {
    int x;
    enum colour colour;
    char label[8];
};
struct bits {
    unsigned low : 3;
    unsigned high : 5;
};

const volatile int constant = -7;
struct point origin = {3, GREEN, "home"};
struct bits bits = {5, 17};
char hostile[16] = "\033[2J\n\377";
__u32 sparse[1000] = {1, 2};
__u64 first_runs;
__u64 second_runs;
__u64 workload_runs;

#define MAP(name, kind, entries, value_type)                                                       \
    struct {                                                                                       \
        __uint(type, kind);                                                                        \
        __uint(max_entries, entries);                                                              \
        __type(key, __u32);                                                                        \
        __type(value, value_type);                                                                 \
    } name SEC(".maps") /* NOLINT(bugprone-macro-parentheses): a declarator */

MAP(squares, BPF_MAP_TYPE_HASH, 1000, __u64);
MAP(points, BPF_MAP_TYPE_ARRAY, 50, struct point);
MAP(cpu_numbers, BPF_MAP_TYPE_PERCPU_ARRAY, 1, __u32);

struct {
    __uint(type, BPF_MAP_TYPE_ARRAY);
    __uint(max_entries, 1);
    __uint(key_size, 4);
    __uint(value_size, 3);
} untyped SEC(".maps");

struct {
    __uint(type, BPF_MAP_TYPE_RINGBUF);
    __uint(max_entries, 65536);
} ring SEC(".maps");

SEC("perf_event")
int first(void *context) {
    (void)context;
    const __u32 zero = 0;
    const __u32 slot = 7;
    const __u32 number = 100 + bpf_get_smp_processor_id();
    const __u8 bytes[] = {0xab, 0, 0x01};
    bpf_map_update_elem(&cpu_numbers, &zero, &number, BPF_ANY);
    bpf_map_update_elem(&points, &slot, &origin, BPF_ANY);
    bpf_map_update_elem(&untyped, &zero, bytes, BPF_ANY);
    for (__u32 i = 0; i < 300; ++i) {
        const __u32 key = i;
        const __u64 square = (__u64)i * i;
        bpf_map_update_elem(&squares, &key, &square, BPF_NOEXIST);
    }
    __sync_fetch_and_add(&first_runs, 1);
    return 0;
}

SEC("perf_event")
int second(void *context) {
    (void)context;
    const char wanted[] = "cli_marked";
    char name[16] = {0};
    int differs = 0;
    bpf_get_current_comm(name, sizeof name);
    for (unsigned i = 0; i < sizeof wanted; ++i) {
        differs |= name[i] ^ wanted[i];
    }
    __sync_fetch_and_add(&workload_runs, differs == 0);
    __sync_fetch_and_add(&second_runs, 1);
    return 0;
}

/* The verifier would reject this, so the tests pass only if it is left unloaded. */
SEC("tracepoint")
int other(const int *context) {
    return context[-1];
}
