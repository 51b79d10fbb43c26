/* SPDX-License-Identifier: MIT */
/* Pid namespaces: the profiler's, and its target's. */
#include "support/profiles.h"

#include <sys/mount.h>

static struct worker *outsider;
static uint64_t outsiders_namespace;
static const char *host_procfs;

/* The first process of a pid namespace is deaf to abort(), so the test runs in its child. */
static void be_init(void *body) {
    must(mount("proc", "/proc", "proc", 0, NULL) == 0);
    run_in_child((void (*)(void *))body, NULL);
}

static void leave_namespaces(void *body) {
    must(unshare(CLONE_NEWPID | CLONE_NEWNS) == 0);
    must(mount("/proc", host_procfs, NULL, MS_BIND | MS_REC, NULL) == 0);
    run_in_child(be_init, body);
}

static void run_in_pid_namespace(void (*body)(void *)) {
    host_procfs = make_scratch_folder();
    outsider = start_contained(WORKER, CLONE_NEWNS, NULL);
    outsiders_namespace = mount_namespace_of(outsider->pid);
    ask(outsider, "touch 1");
    run_in_child(leave_namespaces, (void *)body);
}

static void profile_a_neighbour(__attribute__((unused)) void *unused) {
    struct worker *worker = start_worker(TWIN);
    assert_in_range(worker->pid, 3, 9);
    struct perfattach_profiler *profiler = watch_faults(worker->pid, PERFATTACH_PROFILE_CHILDREN);
    ask(worker, "touch %d", TOUCHES);
    ask(worker, "run 1 touch 7");
    ask(outsider, "touch %d", TOUCHES);
    const struct profile *profile = take(profiler);
    assert_samples(profile, TOUCHES, TOUCHED_IN_TWIN, .pid = worker->pid, .tid = worker->pid);
    assert_samples(profile, TOUCHES + 7, TOUCHED_IN_TWIN);
    assert_samples(profile, 0, TOUCHED);
    assert_refused(try_profiler(PROFILER(OF_PROCESS(outsider->pid))), NO_TARGET);
}

TEST_SOURCES(pids_and_filters_are_those_of_the_callers_namespace) {
    run_in_pid_namespace(profile_a_neighbour);
}

static void profile_the_unseen(__attribute__((unused)) void *unused) {
    struct perfattach_profiler *profiler = start_profiler(PROFILER(OF_NAMESPACES, EACH_FAULT));
    assert_ok(perfattach_profiler_set_namespaces(profiler, &outsiders_namespace, 1, &failure));
    ask(outsider, "touch %d", TOUCHES);
    const struct profile *profile = take(profiler);
    assert_int_equal(profile->stacks->is.count, TOUCHES);
    assert_string_equal(profile->stacks->is.comm, "worker");
    assert_int_equal(profile->stacks->is.pid, 0);
    assert_int_equal(profile->stacks->is.tid, 0);
    assert_int_equal(profile->stacks->is.mount_namespace, outsiders_namespace);
}

TEST(a_process_that_the_caller_cannot_see_is_still_counted) {
    use_source(PERFATTACH_SOURCE_BPF);
    run_in_pid_namespace(profile_the_unseen);
}

static void profile_through_the_hosts_procfs(__attribute__((unused)) void *unused) {
    struct perfattach_profiler *profiler =
        start_profiler(PROFILER(OF_PROCESS(outsider->pid), EACH_FAULT, .procfs = host_procfs));
    ask(outsider, "touch %d", TOUCHES);
    assert_samples(take(profiler), TOUCHES, TOUCHED, .pid = outsider->pid, .tid = outsider->pid);

    ask(outsider, "exec 0 %s", TWIN);
    ask(outsider, "touch %d", TOUCHES);
    assert_samples(take(profiler), TOUCHES, TOUCHED_IN_TWIN, .pid = outsider->pid);

    tested_source = PERFATTACH_SOURCE_RING;
    assert_refused(try_profiler(PROFILER(OF_PROCESS(outsider->pid), .procfs = host_procfs)),
                   NOT_HONOURED);
}

TEST(with_the_hosts_procfs_pids_filters_and_files_are_the_hosts) {
    use_source(PERFATTACH_SOURCE_BPF);
    run_in_pid_namespace(profile_through_the_hosts_procfs);
}

TEST_SOURCES(a_container_has_the_callers_pids_and_names_from_its_own_files) {
    const char *cgroup = make_cgroup(NULL);
    struct worker *host = start_worker(WORKER);
    struct worker *container = start_contained(WORKER, CLONE_NEWNS | CLONE_NEWPID, TWIN);
    move_to_cgroup(cgroup, host->pid);
    move_to_cgroup(cgroup, container->pid);
    struct perfattach_profiler *profiler = start_profiler(PROFILER(OF_CGROUP(cgroup), EACH_FAULT));
    ask(host, "touch %d", TOUCHES);
    ask(container, "touch %d", TOUCHES);
    const struct profile *profile = take(profiler);
    assert_samples(profile, TOUCHES, TOUCHED, .file = WORKER, .pid = host->pid);
    assert_samples(profile, TOUCHES, TOUCHED_IN_TWIN, .file = WORKER, .pid = container->pid);
}
