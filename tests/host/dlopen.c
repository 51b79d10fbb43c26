/* SPDX-License-Identifier: MIT */
/* A host that loads and unloads the library again and again. */
#include "bpf_objects.h"
#include "support/support.h"

#include <dlfcn.h>

#define CALL(name, ...) ((__typeof__(name) *)dlsym(library, #name))(__VA_ARGS__)

static void use_and_unload(struct firings *programs) {
    void *library = dlopen(LIBRARY, RTLD_NOW | RTLD_LOCAL);
    assert_non_null(library);
    const uint64_t fired = programs->bss->fired[sched_getcpu()];
    struct perf_set *set = NULL;
    struct perf_set_count rows[1];
    const struct perf_set_opts *opts = THREAD(.flags = PERF_SET_WATCH_CPUS, .sample_period = 1);
    assert_int_equal(CALL(perf_set_open, "page-faults", opts, &set, NULL), 0);
    assert_int_equal(
        CALL(perf_set_attach_bpf, set, bpf_program__fd(programs->progs.on_sample), NULL, NULL), 0);
    assert_int_equal(CALL(perf_set_start, set, NULL), 0);
    touch_pages(10);
    assert_int_equal(CALL(perf_set_group_read, set, 0, INTO(rows), NULL), 1);
    assert_true(rows[0].raw >= 10 && programs->bss->fired[sched_getcpu()] >= fired + 10);
    CALL(perf_set_close, set);
    assert_int_equal(dlclose(library), 0);
}

static long count_mapped_pages(void) {
    return read_number("/proc/self/statm");
}

/* The harness looks for descriptors, threads and the kernel's mappings. */
TEST(a_thousand_rounds_leave_nothing_behind) {
    require(NEEDS_BPF);
    assert_null(dlopen(LIBRARY, RTLD_NOW | RTLD_NOLOAD));
    pin_to_cpu(usable_cpu(0));
    struct firings *programs = firings__open_and_load();
    assert_non_null(programs);
    const struct maps maps = maps_of(getpid());
    use_and_unload(programs);
    const long pages = count_mapped_pages();
    for (int round = 0; round < 1000; round++) {
        use_and_unload(programs);
    }
    const long growth = count_mapped_pages() - pages;
    assert_true(count_remaining(&maps) > 0);
    firings__destroy(programs);
    wait_until(count_remaining(&maps) == 0);
    /* The sanitizer keeps freed memory aside. */
#ifndef __SANITIZE_ADDRESS__
    assert_int_equal(growth, 0);
#endif
    print_message("the address space grew by %ld pages\n", growth);
}
