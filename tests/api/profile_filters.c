/* SPDX-License-Identifier: MIT */
/* Whose stacks are sampled: each filter has something inside it, and something outside. */
#include "support/profiles.h"

#include <bpf/bpf.h>

/* Has each target of a list that ends with NULL touch pages, and takes the profile. */
static const struct profile *profile_touches(struct perfattach_profiler *profiler,
                                             struct target *const *targets) {
    for (; *targets; targets++) {
        run_on(*targets, touch, TOUCHES);
    }
    return take(profiler);
}
#define TARGETS(...) ((struct target *const[]){__VA_ARGS__, NULL})

static void assert_holds_only(const struct profile *profile, struct target *const *targets) {
    uint64_t samples = 0;
    for (; *targets; targets++) {
        assert_samples(profile, TOUCHES, TOUCHED, .tid = id_of(*targets));
        samples += TOUCHES;
    }
    assert_samples(profile, samples, TOUCHED);
}

TEST_SOURCES(a_thread_is_sampled_without_its_siblings_or_children) {
    struct target *process = spawn_process(NULL);
    struct target *thread = spawn_thread(process);
    struct perfattach_profiler *profiler =
        start_profiler(PROFILER(OF_THREAD(id_of(thread)), EACH_FAULT));
    const struct profile *profile = profile_touches(
        profiler, TARGETS(process, thread, spawn_thread(thread), spawn_process(thread)));
    assert_holds_only(profile, TARGETS(thread));
    assert_samples(profile, profile->info.reported, .pid = id_of(process), .tid = id_of(thread));
}

TEST_SOURCES(a_process_is_its_old_and_new_threads_but_not_its_children) {
    struct target *process = spawn_process(NULL);
    struct target *old_thread = spawn_thread(process);
    struct target *old_child = spawn_process(process);
    struct perfattach_profiler *profiler = watch_faults(id_of(process), 0);
    struct target *new_thread = spawn_thread(old_thread);
    const struct profile *profile = profile_touches(
        profiler, TARGETS(process, old_thread, new_thread, old_child, spawn_process(process)));
    assert_holds_only(profile, TARGETS(process, old_thread, new_thread));
    assert_int_equal(has_note(profile, "its children share"), !machine_has(NEEDS_LINUX_5_15));
    assert_samples(profile, profile->info.reported, .pid = id_of(process));
}

TEST_SOURCES(descendants_are_old_and_new_and_stay_when_orphaned) {
    struct target *process = spawn_process(NULL);
    struct target *old_child = spawn_process(process);
    struct perfattach_profiler *profiler =
        watch_faults(id_of(process), PERFATTACH_PROFILE_CHILDREN);
    struct target *new_child = spawn_process(process);
    struct target *grandchild = spawn_process(old_child);
    struct target *stranger = spawn_process(NULL);
    discard(take(profiler));
    assert_holds_only(
        profile_touches(profiler, TARGETS(process, old_child, new_child, grandchild, stranger)),
        TARGETS(process, old_child, new_child, grandchild));
    end_target(process);
    assert_holds_only(profile_touches(profiler, TARGETS(new_child, stranger)), TARGETS(new_child));
}

TEST_SOURCES(a_cgroup_is_its_whole_subtree_as_tasks_come_and_go) {
    const char *outer = make_cgroup(NULL);
    const char *cgroup = make_cgroup(outer);
    struct target *inside = spawn_process(NULL);
    struct target *below = spawn_process(NULL);
    struct target *outside = spawn_process(NULL);
    move_to_cgroup(cgroup, id_of(inside));
    move_to_cgroup(outer, id_of(outside));
    struct perfattach_profiler *profiler =
        start_profiler(PROFILER(OF_CGROUP(cgroup_path(cgroup)), EACH_FAULT));
    const char *later = make_cgroup(cgroup);
    move_to_cgroup(later, id_of(below));
    const struct profile *profile = profile_touches(profiler, TARGETS(inside, below, outside));
    assert_holds_only(profile, TARGETS(inside, below));
    assert_samples(profile, TOUCHES, TOUCHED, .tid = id_of(below), .cgroup = cgroup_path(later));

    move_to_cgroup(outer, id_of(inside));
    move_to_cgroup(cgroup, id_of(outside));
    assert_holds_only(profile_touches(profiler, TARGETS(inside, outside)), TARGETS(outside));
}

TEST_SOURCES(only_the_listed_cpus_are_sampled) {
    require(NEEDS_SMP);
    struct target *process = spawn_process(NULL);
    struct target *listed = spawn_thread(process);
    run_on(process, pin_to_cpu, usable_cpu(0));
    run_on(listed, pin_to_cpu, usable_cpu(1));
    struct perfattach_profiler *profiler = start_profiler(
        PROFILER(OF_PROCESS(id_of(process)), EACH_FAULT, .cpus = text("%d", usable_cpu(1))));
    assert_holds_only(profile_touches(profiler, TARGETS(process, listed)), TARGETS(listed));
}

static void leave_mount_namespace(__attribute__((unused)) long unused) {
    must(unshare(CLONE_NEWNS) == 0);
}

static struct target *spawn_container(uint64_t *id) {
    require(NEEDS_MOUNTS);
    struct target *process = spawn_process(NULL);
    run_on(process, leave_mount_namespace, 0);
    *id = mount_namespace_of(id_of(process));
    return process;
}

TEST(namespaces_can_be_changed_while_it_runs_and_none_matches_nothing) {
    use_source(PERFATTACH_SOURCE_BPF);
    uint64_t ids[2];
    struct target *const *both = TARGETS(spawn_container(&ids[0]), spawn_container(&ids[1]));
    struct perfattach_profiler *profiler = start_profiler(PROFILER(OF_NAMESPACES, EACH_FAULT));
    assert_int_equal(profile_touches(profiler, both)->info.taken, 0);

    for (int i = 0; i < 2; i++) {
        assert_ok(perfattach_profiler_set_namespaces(profiler, &ids[i], 1, &failure));
        const struct profile *profile = profile_touches(profiler, both);
        assert_holds_only(profile, TARGETS(both[i]));
        assert_int_equal(stack_in(profile, TOUCHED)->is.mount_namespace, ids[i]);
    }
    const uint64_t repeated[] = {ids[1], ids[0], ids[1]};
    assert_ok(perfattach_profiler_set_namespaces(profiler, repeated, 3, &failure));
    assert_holds_only(profile_touches(profiler, both), both);

    assert_ok(perfattach_profiler_set_namespaces(profiler, NULL, 0, &failure));
    discard(take(profiler));
    assert_int_equal(profile_touches(profiler, both)->info.taken, 0);
}

TEST(the_callers_map_filters_as_the_caller_changes_it) {
    use_source(PERFATTACH_SOURCE_BPF);
    uint64_t ids[2];
    struct target *const *both = TARGETS(spawn_container(&ids[0]), spawn_container(&ids[1]));
    const int map = close_later(bpf_map_create(BPF_MAP_TYPE_HASH, "filter", 8, 1, 4, NULL));
    const int lent = dup(map);
    struct perfattach_profiler *profiler =
        start_profiler(PROFILER(.scope = PERFATTACH_PROFILER_SCOPE_NAMESPACE_MAP,
                                .namespace_map_fd = lent, EACH_FAULT));
    close(lent);
    assert_int_equal(profile_touches(profiler, both)->info.taken, 0);
    for (int i = 0; i < 2; i++) {
        assert_return_code(bpf_map_update_elem(map, &ids[i], "", BPF_ANY), errno);
        assert_holds_only(profile_touches(profiler, both), TARGETS(both[i]));
        assert_return_code(bpf_map_delete_elem(map, &ids[i]), errno);
    }
    assert_refused(perfattach_profiler_set_namespaces(profiler, ids, 2, &failure),
                   INVALID_ARGUMENT);
}

TEST(the_ring_refuses_what_it_cannot_apply) {
    require(NEEDS_BPF);
    use_source(PERFATTACH_SOURCE_RING);
    const int map = close_later(bpf_map_create(BPF_MAP_TYPE_HASH, "filter", 8, 1, 4, NULL));
    assert_refused(try_profiler(PROFILER(OF_NAMESPACES)), NOT_HONOURED);
    assert_says("BPF");
    assert_refused(try_profiler(PROFILER(.scope = PERFATTACH_PROFILER_SCOPE_NAMESPACE_MAP,
                                         .namespace_map_fd = map)),
                   NOT_HONOURED);
}
