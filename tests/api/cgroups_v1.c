/* SPDX-License-Identifier: MIT */
/* What differs where the perf_event controller is in a version 1 hierarchy. The tests of cgroup
 * sets, meters and profile filters run on such machines too. */
#include "support/meters.h"
#include "support/profiles.h"

#include <sys/mount.h>
#include <sys/stat.h>

#define CONTAINER "0123456789abcdef0123456789abcdef0123456789abcdef0123456789abcdef"

static const char *make_container(void) {
    require(NEEDS_CGROUP_V1);
    return make_named_cgroup(make_cgroup(NULL), CONTAINER);
}

static const char *make_cgroup2(void) {
    require(NEEDS_HYBRID_CGROUPS);
    return make_cgroup(find_mount("cgroup2", NULL));
}

static const char *below_cgroup2(const char *folder) {
    return folder + strlen(find_mount("cgroup2", NULL));
}

static struct perfattach_stack sample_of(struct target *process) {
    struct perfattach_profiler *profiler = watch_faults(id_of(process), 0);
    run_on(process, touch, TOUCHES);
    return stack_in(take(profiler), TOUCHED)->is;
}

static void assert_in_container(struct perfattach_stack stack, const char *path,
                                const char *folder) {
    struct stat status;
    must(stat(folder, &status) == 0);
    assert_string_equal(stack.cgroup, path);
    assert_string_equal(stack.container_id, CONTAINER);
    assert_int_equal(stack.cgroup_id, status.st_ino);
}

TEST_SOURCES(a_profile_has_the_cgroup_and_its_container) {
    const char *container = make_container();
    assert_in_container(sample_of(spawn_in(container)), cgroup_path(container), container);
}

TEST_SOURCES(a_process_at_the_root_has_that_path) {
    require(NEEDS_CGROUP_V1);
    assert_string_equal(sample_of(spawn_in(cgroup_mount())).cgroup, "/");
}

static void check_from_inside(void *folder) {
    const char *inside = make_scratch_folder();
    struct target *member = spawn_in(make_named_cgroup(folder, "app"));
    must(unshare(CLONE_NEWNS) == 0);
    must(mount(folder, inside, NULL, MS_BIND, NULL) == 0);
    must(umount2(cgroup_mount(), MNT_DETACH) == 0);

    struct perfattach_profiler *profiler = watch_faults(id_of(member), 0);
    assert_ok(perfattach_profiler_label_cgroup(profiler, "/app", "team", "web", &failure));
    run_on(member, touch, TOUCHES);
    const struct stack *stack = stack_in(take(profiler), TOUCHED);
    assert_in_container(stack->is, "/app", text("%s/app", inside));
    assert_int_equal(stack->is.labels, 1);

    const struct reading *reading = read_cgroups(
        start_meter("page-faults",
                    METER_OPTS(.root = "/app", .method = PERFATTACH_METER_METHOD_EVENTS)),
        0);
    assert_string_equal(reading->cgroups[0].path, "/app");
    assert_string_equal(reading->cgroups[0].container_id, CONTAINER);
    end_target(member);
    wait_until(rmdir(text("%s/app", inside)) == 0);
    must(umount2(inside, MNT_DETACH) == 0);
}

/* As Docker has it with version 1: the host's paths in procfs, and only the container's own cgroup
 * mounted. cgroup2 can be mounted so too. */
TEST_SOURCES(a_container_finds_its_own_id_and_has_paths_below_its_mount) {
    require(NEEDS_MOUNTS);
    run_in_child(check_from_inside, (void *)make_named_cgroup(make_cgroup(NULL), CONTAINER));
}

TEST_SOURCES(a_service_that_is_only_in_cgroup2_keeps_that_path) {
    const char *service = make_cgroup2();
    const char *container = make_container();
    struct target *contained = spawn_in(service);
    move_to_cgroup(container, id_of(contained));
    assert_string_equal(sample_of(spawn_in(service)).cgroup, below_cgroup2(service));
    assert_in_container(sample_of(contained), cgroup_path(container), container);
}

TEST_EACH_METHOD(a_meter_has_the_containers) {
    const char *container = make_container();
    struct target *member = spawn_in(container);
    struct perfattach_meter *meter =
        start_meter("page-faults", METER_OPTS(.root = "/", .method = method));
    run_on(member, touch_pages, PAGES);
    touch_pages(PAGES);
    const struct reading *reading = read_cgroups(meter, 0);
    assert_faults(counts_of(reading, container)->value, PAGES);
    assert_string_equal(find_cgroup(reading, container)->container_id, CONTAINER);
    assert_int_equal(meter_info(meter).method, method);
}

TEST(another_controllers_cgroup_is_refused_with_the_hierarchy_to_use) {
    require(NEEDS_CGROUP_V1);
    require(NEEDS_GUEST);
    const char *cgroup = make_cgroup(find_mount("cgroup", "pids"));
    const char *remedy = text("perf_event controller's hierarchy, at %s", cgroup_mount());
    assert_refused(try_open("page-faults", CGROUP(.cgroup = cgroup)), NO_TARGET);
    assert_says(remedy);
    assert_refused(try_meter("page-faults", METER_OPTS(.root = cgroup)), NO_TARGET);
    assert_says(remedy);
    assert_refused(try_profiler(PROFILER(OF_CGROUP(cgroup))), NO_TARGET);
    assert_says(remedy);
}

TEST(only_bpf_can_count_cgroup2_on_a_hybrid_machine) {
    const char *service = make_cgroup2();
    const char *path = below_cgroup2(service);
    struct target *member = spawn_in(service);
    assert_refused(try_meter("page-faults",
                             METER_OPTS(.root = path, .method = PERFATTACH_METER_METHOD_EVENTS)),
                   NO_TARGET);
    assert_says("perf_event controller's hierarchy");

    struct perfattach_meter *meter = start_meter("page-faults", METER_OPTS(.root = path));
    run_on(member, touch_pages, PAGES);
    const struct reading *reading = read_cgroups(meter, 0);
    assert_string_equal(reading->cgroups[0].path, path);
    assert_faults(reading->counts[0].value, PAGES);

    const char *const both[] = {service, make_container()};
    assert_refused(try_meter("page-faults", METER_OPTS(.cgroups = both, .cgroup_count = 2)),
                   NO_TARGET);
}
