/* SPDX-License-Identifier: MIT */
#include "support.h"

#include <bpf/bpf.h>
#include <sys/stat.h>

static void destroy(void *programs) {
    firings__destroy(programs);
}

struct firings *load_programs(pid_t only_pid) {
    require(NEEDS_BPF);
    struct stat pid_namespace;
    assert_return_code(stat("/proc/self/ns/pid", &pid_namespace), errno);
    struct firings *programs = firings__open();
    assert_non_null(programs);
    defer(destroy, programs);
    programs->rodata->has_cookies = machine_has(NEEDS_LINUX_5_15);
    if (firings__load(programs) != 0) {
        fail_with("cannot load the programs: %s", strerror(errno));
    }
    programs->bss->only_tgid = only_pid;
    programs->bss->namespace_device = pid_namespace.st_dev;
    programs->bss->namespace_inode = pid_namespace.st_ino;
    return programs;
}

int try_attach(struct perf_set *set, const struct bpf_program *program,
               const struct perf_set_attach_opts *opts) {
    return perf_set_attach_bpf(set, bpf_program__fd(program), opts, &failure);
}

void attach(struct perf_set *set, const struct bpf_program *program) {
    assert_int_equal(assert_ok(try_attach(set, program, NULL)), 0);
}

void detach(struct perf_set *set) {
    assert_int_equal(assert_ok(perf_set_detach_bpf(set, 0, &failure)), 0);
}

uint64_t take_firings(struct firings *programs) {
    uint64_t sum = 0;
    for (size_t cpu = 0; cpu < LENGTH(programs->bss->fired); cpu++) {
        sum += __atomic_exchange_n(&programs->bss->fired[cpu], 0, __ATOMIC_RELAXED);
    }
    return sum;
}

int64_t read_through_map(struct firings *programs) {
    LIBBPF_OPTS(bpf_test_run_opts, run);
    assert_int_equal(bpf_prog_test_run_opts(bpf_program__fd(programs->progs.read_counter), &run),
                     0);
    return programs->bss->counter_value;
}
