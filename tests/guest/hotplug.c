/* SPDX-License-Identifier: MIT */
/* Counts and flags when CPUs leave and arrive. */
#include "support.h"

/* A set whose last event counts the faults of a worker, and the CPU that comes and goes. */
struct scene {
    int cpu;
    struct target *worker;
    struct perf_set *set;
    uint32_t faults;
};

struct variant {
    const char *events;
    uint32_t scope;
};

static struct scene open_scene(struct variant variant, struct perf_set_opts *opts) {
    struct scene scene = {.cpu = spare_cpu()};
    opts->scope = variant.scope;
    if (variant.scope == PERF_SET_SCOPE_CGROUP) {
        opts->cgroup = make_cgroup(NULL);
    }
    scene.worker = spawn_process(NULL);
    if (opts->cgroup) {
        move_to_cgroup(opts->cgroup, id_of(scene.worker));
    } else if (variant.scope != PERF_SET_SCOPE_SYSTEM) {
        opts->pid = id_of(scene.worker);
    }
    scene.set = open_started(variant.events, opts);
    scene.faults = info_of(scene.set).events - 1;
    return scene;
}

/* A lone event dies silently, and a group falls apart. A cgroup's clock stops when it is idle. */
#define VARIANT(name, suffix, events, scope)                                                       \
    TEST(name##_##suffix) {                                                                        \
        name((struct variant){events, PERF_SET_SCOPE_##scope});                                    \
    }
#define FOR_EACH_VARIANT(name)                                                                     \
    static void name(struct variant variant);                                                      \
    VARIANT(name, system_lone, "cpu-clock,page-faults", SYSTEM)                                    \
    VARIANT(name, system_group, "{cpu-clock,page-faults}", SYSTEM)                                 \
    VARIANT(name, cgroup_lone, "cpu-clock,page-faults", CGROUP)                                    \
    VARIANT(name, cgroup_group, "{cpu-clock,page-faults}", CGROUP)                                 \
    static void name(struct variant variant)

static void work(const struct scene *scene) {
    touch_pages_on(scene->worker, scene->cpu);
}

static void assert_works_counted(const struct scene *scene, uint64_t works) {
    const struct perf_set_count row = total_on_cpu(scene->set, scene->faults, scene->cpu);
    assert_int_equal(row.state, PERF_SET_STATE_EXACT);
    assert_faults(row.value, works * PAGES);
    assert_true(exact_total(scene->set, scene->faults) >= row.value);
}

static bool is_partial(const struct scene *scene) {
    return flags_of(scene->set, scene->faults) & PERF_SET_COUNT_PARTIAL;
}

static bool is_delta_partial(const struct scene *scene) {
    struct perf_set_count rows[2];
    assert_ok(perf_set_group_delta(scene->set, PERF_SET_ALL_GROUPS, INTO(rows), &failure));
    return rows[scene->faults].flags & PERF_SET_COUNT_PARTIAL;
}

/* The spare CPU is as given, and no other has had a gap. */
static void assert_cpu(const struct scene *scene, bool online, uint32_t gaps) {
    struct perf_set_cpu cpus[8];
    const int count = assert_ok(perf_set_get_cpus(scene->set, INTO(cpus), &failure));
    assert_true(count > scene->cpu);
    for (int i = 0; i < count; i++) {
        assert_int_equal(cpus[i].cpu, i);
        assert_int_equal(cpus[i].online, i == scene->cpu ? online : true);
        assert_int_equal(cpus[i].gaps, i == scene->cpu ? gaps : 0);
    }
}

FOR_EACH_VARIANT(counts_are_kept_when_a_cpu_leaves_and_carry_on_when_it_returns) {
    const struct scene scene = open_scene(variant, SET_OPTS());
    const int fds = count_fds();
    work(&scene);
    take_offline(scene.cpu);
    assert_int_equal(refresh(scene.set), 1);
    assert_works_counted(&scene, 1);
    assert_cpu(&scene, false, 1);
    assert_true(count_fds() < fds);

    bring_online(scene.cpu);
    assert_int_equal(refresh(scene.set), 1);
    work(&scene);
    assert_works_counted(&scene, 2);
    assert_cpu(&scene, true, 2);
    assert_int_equal(count_fds(), fds);
    assert_int_equal(refresh(scene.set), 0);
}

FOR_EACH_VARIANT(a_read_notices_a_whole_cycle_within_a_second) {
    const struct scene scene = open_scene(variant, SET_OPTS());
    work(&scene);
    assert_false(is_partial(&scene));
    cycle_cpu(scene.cpu);
    usleep(600000);
    assert_true(is_partial(&scene));
    work(&scene);
    assert_works_counted(&scene, 2);
    assert_cpu(&scene, true, 1);
    assert_int_equal(count_threads(), 1);
}

FOR_EACH_VARIANT(a_gap_marks_its_own_cpu_and_intervals_only) {
    const struct scene scene = open_scene(variant, SET_OPTS());
    work(&scene);
    cycle_cpu(scene.cpu);
    refresh(scene.set);
    assert_true(total_on_cpu(scene.set, 0, scene.cpu).flags & PERF_SET_COUNT_PARTIAL);
    assert_false(total_on_cpu(scene.set, 0, 0).flags & PERF_SET_COUNT_PARTIAL);
    assert_int_equal(explain(scene.set, scene.faults), PERFATTACH_REASON_GAP);
    assert_true(is_delta_partial(&scene));
    assert_false(is_delta_partial(&scene));
    assert_true(is_partial(&scene));
    assert_ok(perf_set_reset(scene.set, &failure));
    work(&scene);
    assert_false(is_partial(&scene));
    assert_works_counted(&scene, 1);
}

/*
 * Enabling a dead event sets its enabled time going again, though it never counts, provided that
 * somebody else has a live event on its CPU.
 */
static void cycle_beside_another_user(const struct scene *scene) {
    cycle_cpu(scene->cpu);
    open_started("cpu-clock", SYSTEM());
}

FOR_EACH_VARIANT(a_cycle_while_stopped_loses_nothing) {
    const struct scene scene = open_scene(variant, SET_OPTS());
    work(&scene);
    stop(scene.set);
    cycle_beside_another_user(&scene);
    start(scene.set);
    work(&scene);
    assert_works_counted(&scene, 2);
    assert_false(is_partial(&scene));
}

FOR_EACH_VARIANT(a_second_start_does_not_hide_a_cycle) {
    const struct scene scene = open_scene(variant, SET_OPTS());
    cycle_beside_another_user(&scene);
    start(scene.set);
    work(&scene);
    assert_works_counted(&scene, 1);
    assert_true(is_partial(&scene));
}

FOR_EACH_VARIANT(a_cpu_that_was_offline_at_the_open_is_counted_when_it_arrives) {
    take_offline(spare_cpu());
    const struct scene scene = open_scene(variant, SET_OPTS());
    assert_int_equal(info_of(scene.set).cpus, usable_cpu_count() - 1);
    assert_false(is_partial(&scene));
    bring_online(scene.cpu);
    wait_until(is_partial(&scene));
    work(&scene);
    assert_works_counted(&scene, 1);
    assert_cpu(&scene, true, 1);
    assert_int_equal(info_of(scene.set).per_cpu_rows, 2 * usable_cpu_count());
}

FOR_EACH_VARIANT(no_gap_is_seen_where_there_was_none) {
    const struct scene scene = open_scene(variant, SET_OPTS());
    for (int round = 0; round < 50; round++) {
        assert_int_equal(refresh(scene.set), 0);
        (round % 3 == 0 ? stop : start)(scene.set);
    }
    work(&scene);
    assert_works_counted(&scene, 1);
    assert_false(is_partial(&scene));
    assert_cpu(&scene, true, 0);
}

static const struct variant system_faults = {"page-faults", PERF_SET_SCOPE_SYSTEM};

TEST(a_stop_notices_a_cycle_just_before_it) {
    const struct scene scene = open_scene(system_faults, SET_OPTS());
    cycle_cpu(scene.cpu);
    stop(scene.set);
    assert_true(is_partial(&scene));
}

TEST(a_cycle_just_before_a_reset_does_not_mark_what_follows) {
    const struct scene scene = open_scene(system_faults, SET_OPTS());
    cycle_cpu(scene.cpu);
    assert_ok(perf_set_reset(scene.set, &failure));
    work(&scene);
    assert_int_equal(refresh(scene.set), 0);
    assert_false(is_partial(&scene));
    assert_works_counted(&scene, 1);
}

TEST(every_interval_is_partial_while_a_listed_cpu_is_offline) {
    const struct scene scene = open_scene(system_faults, SET_OPTS(.cpus = "0-1"));
    take_offline(scene.cpu);
    assert_ok(perf_set_reset(scene.set, &failure));
    assert_true(is_delta_partial(&scene));
    assert_true(is_delta_partial(&scene));
    assert_refused(try_open("page-faults", SYSTEM(.cpus = "0-1")), BAD_CPU);
    assert_int_equal(failure.cpu, scene.cpu);

    bring_online(scene.cpu);
    assert_ok(perf_set_reset(scene.set, &failure));
    work(&scene);
    assert_false(is_partial(&scene));
    assert_works_counted(&scene, 1);
}

TEST(a_cpu_outside_the_list_is_ignored) {
    const struct scene scene = open_scene(system_faults, SET_OPTS(.cpus = "0"));
    take_offline(scene.cpu);
    assert_int_equal(refresh(scene.set), 0);
    bring_online(scene.cpu);
    assert_int_equal(refresh(scene.set), 0);
    assert_false(is_partial(&scene));
    assert_int_equal(info_of(scene.set).cpus, 1);
}

static const struct variant process_group = {"{task-clock,page-faults}", PERF_SET_SCOPE_PROCESS};

TEST(a_tasks_events_survive_a_cycle_with_no_gap) {
    const struct scene scene = open_scene(process_group, SET_OPTS(.flags = PERF_SET_PER_CPU));
    work(&scene);
    take_offline(scene.cpu);
    assert_int_equal(refresh(scene.set), 0);
    assert_cpu(&scene, false, 0);
    bring_online(scene.cpu);
    work(&scene);
    assert_int_equal(refresh(scene.set), 0);
    assert_works_counted(&scene, 2);
    assert_false(is_partial(&scene));
}

TEST(a_task_that_is_counted_by_cpu_gains_a_cpu_that_arrives) {
    take_offline(spare_cpu());
    const struct scene scene = open_scene(process_group, SET_OPTS(.flags = PERF_SET_PER_CPU));
    touch_pages_on(scene.worker, 0);
    bring_online(scene.cpu);
    wait_until(is_partial(&scene));
    work(&scene);
    assert_works_counted(&scene, 1);
    assert_faults(total_on_cpu(scene.set, scene.faults, 0).value, PAGES);
    assert_cpu(&scene, true, 1);
}

TEST(a_task_that_is_counted_anywhere_needs_nothing_when_a_cpu_arrives) {
    take_offline(spare_cpu());
    const struct scene scene = open_scene(process_group, SET_OPTS());
    bring_online(scene.cpu);
    work(&scene);
    assert_int_equal(refresh(scene.set), 0);
    assert_faults(exact_total(scene.set, scene.faults), PAGES);
    assert_false(is_partial(&scene));
}

/* Unlike a software event, one of these may be alive and not running. */
TEST(a_hardware_counter_carries_on_after_a_cycle_whether_stopped_or_not) {
    require(NEEDS_GUEST);
    require(NEEDS_PMU);
    const struct scene scene =
        open_scene((struct variant){"cycles", PERF_SET_SCOPE_SYSTEM}, SET_OPTS());
    for (int stopped = 0; stopped <= 1; stopped++) {
        (stopped ? stop : start)(scene.set);
        cycle_beside_another_user(&scene);
        start(scene.set);
        const uint64_t before = total_on_cpu(scene.set, 0, scene.cpu).raw;
        work(&scene);
        assert_true(total_on_cpu(scene.set, 0, scene.cpu).raw > before + PAGES);
        assert_cpu(&scene, true, 1 + stopped);
    }
}

TEST(multiplexed_counters_are_not_taken_for_dead_ones) {
    const int cpu = spare_cpu();
    require(NEEDS_PMU);
    struct perf_set *set = open_started(repeated("cycles", 16), SYSTEM());
    for (int cycles = 0; cycles <= 1; cycles++) {
        for (int round = 0; round < 20; round++) {
            stop(set);
            start(set);
            assert_int_equal(refresh(set), 0);
        }
        assert_cpu(&(struct scene){.cpu = cpu, .set = set}, true, cycles);
        cycle_cpu(cpu);
    }
}
