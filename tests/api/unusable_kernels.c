/* SPDX-License-Identifier: MIT */
/* Kernels that are too old, and sandboxes with no perf events. Only children call the library, as
 * it remembers a kernel that has passed. */
#include "support/meters.h"
#include "support/profiles.h"

#include <sys/personality.h>

static void assert_nothing_opens(const char *words) {
    const struct perf_set_opts *const scopes[] = {THREAD(), PROCESS(), SYSTEM(),
                                                  SYSTEM(.flags = PERF_SET_BEST_EFFORT),
                                                  SYSTEM(.cpus = text("%d", usable_cpu(0)))};
    for (size_t i = 0; i < LENGTH(scopes); i++) {
        assert_refused(try_open("{cpu-clock,page-faults},cycles", scopes[i]), OLD_KERNEL);
        assert_says(words);
    }
    if (cgroup_mount()) {
        assert_refused(try_open("cpu-clock", CGROUP(.cgroup = "/")), OLD_KERNEL);
        assert_says(words);
    }
    assert_refused(try_meter("cpu-clock", METER_OPTS(.flags = PERFATTACH_METER_BEST_EFFORT)),
                   OLD_KERNEL);
    assert_says(words);
    assert_refused(try_profiler(PROFILER(OF_PROCESS(0))), OLD_KERNEL);
    assert_says(words);
}

/* It makes uname give 2.6.N. */
static void pass_for_an_old_kernel(void) {
    must(personality(UNAME26) != -1);
}

static void check_old_kernel(__attribute__((unused)) void *unused) {
    pass_for_an_old_kernel();
    assert_nothing_opens("needs Linux 5.10 or later, and this is 2.6.");
    assert_refused(perf_set_dry_run("cpu-clock", THREAD(), &failure), OLD_KERNEL);
}

TEST(below_the_floor_every_open_names_the_version_that_is_needed) {
    run_in_child(check_old_kernel, NULL);
}

static void check_no_perf_events(void *error) {
    block_syscall(SYS_perf_event_open, *(int *)error);
    assert_nothing_opens("has no perf events");
}

TEST(enodev_on_every_cpu_is_no_empty_set) {
    run_in_child(check_no_perf_events, &(int){ENODEV});
}

static void check_gvisor(void *error) {
    pass_for_an_old_kernel();
    check_no_perf_events(error);
}

TEST(a_sandbox_that_passes_for_an_old_kernel_is_not_told_to_update) {
    run_in_child(check_gvisor, &(int){ENODEV});
}
