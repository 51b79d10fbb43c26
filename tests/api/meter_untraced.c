/* SPDX-License-Identifier: MIT */
/* A meter on a kernel that traces no context switch at all. */
#include "support/meters.h"

#include <dlfcn.h>

/* It stands before libbpf's, and picks a tracepoint of cgroup1 that has as many arguments. */
int bpf_raw_tracepoint_open(const char *name, int prog_fd) {
    int (*real)(const char *, int) = dlsym(RTLD_NEXT, __func__);
    return real(strcmp(name, "sched_switch") == 0 ? "cgroup_transfer_tasks" : name, prog_fd);
}

static void move_self(long cgroup_procs) {
    must(write((int)cgroup_procs, "0", 1) == 1);
}

static uint32_t flags_in(const struct reading *reading, const char *cgroup) {
    return reading->counts[find_cgroup(reading, cgroup) - reading->cgroups].flags;
}

TEST(both_sides_of_an_untraced_switch_are_mixed_for_that_interval) {
    const char *root = make_cgroup(NULL);
    const char *mover = make_cgroup(root);
    const char *idle = make_cgroup(root);
    const int procs = close_later(open(text("%s/cgroup.procs", mover), O_WRONLY | O_CLOEXEC));
    pin_to_cpu(usable_cpu(0));
    struct target *member = spawn_in(root);
    struct perfattach_meter *meter =
        start_meter("faults", METER_OPTS(.root = root, .cpus = text("%d", usable_cpu(0))));

    /* The meter expects this thread, and finds the member, which then is expected in vain. */
    run_on(member, move_self, procs);
    end_target(member);
    const struct reading *reading = read_cgroups(meter, PERFATTACH_READ_DELTA);
    assert_int_equal(flags_in(reading, root), PERF_SET_COUNT_MIXED);
    assert_int_equal(flags_in(reading, mover), PERF_SET_COUNT_MIXED);
    assert_int_equal(flags_in(reading, idle), 0);
    assert_int_equal(meter_total(meter, 0, 0).flags, 0);

    assert_int_equal(flags_in(read_cgroups(meter, PERFATTACH_READ_DELTA), mover), 0);
    assert_int_equal(flags_in(read_cgroups(meter, 0), mover), PERF_SET_COUNT_MIXED);
}
