/* SPDX-License-Identifier: MIT */
/* What a meter charges to whom. */
#include "support/meters.h"

#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/wait.h>

static const char events[] = "page-faults,cpu-clock";

static uint64_t faults_of(const struct reading *reading, const char *cgroup) {
    const struct perf_set_count count = *counts_of(reading, cgroup);
    assert_int_equal(count.state, PERF_SET_STATE_EXACT);
    assert_int_equal(count.value, count.raw);
    return count.value;
}

static void remove_with(const char *cgroup, struct target *member) {
    end_target(member);
    wait_until(rmdir(cgroup) == 0);
}

TEST_EACH_METHOD(each_cgroup_counts_its_own_tasks_and_those_below) {
    const char *root = make_cgroup(NULL);
    const char *left = make_cgroup(root);
    const char *leaf = make_cgroup(left);
    const char *right = make_cgroup(root);
    const char *idle = make_cgroup(root);
    struct target *members[] = {spawn_in(left), spawn_in(leaf), spawn_in(right)};
    struct perfattach_meter *meter =
        start_meter(events, METER_OPTS(.root = root, .method = method));
    assert_int_equal(meter_info(meter).method, method);
    for (long i = 0; i < 3; i++) {
        run_on(members[i], touch_pages, PAGES << i);
    }
    touch_pages(PAGES);

    const struct reading *reading = read_cgroups(meter, 0);
    assert_int_equal(reading->info.cgroups, 5);
    assert_faults(faults_of(reading, leaf), 2L * PAGES);
    assert_faults(faults_of(reading, left), 3L * PAGES);
    assert_faults(faults_of(reading, right), 4L * PAGES);
    assert_faults(faults_of(reading, root), 7L * PAGES);
    assert_int_equal(counts_of(reading, root)->flags, 0);
    assert_int_equal(counts_of(reading, idle)->state, PERF_SET_STATE_NOT_COUNTED);
    assert_true(meter_total(meter, 0, 0).value >= 8L * PAGES);

    struct stat folder;
    assert_return_code(stat(leaf, &folder), errno);
    assert_int_equal(find_cgroup(reading, leaf)->id, folder.st_ino);
}

TEST_EACH_METHOD(a_list_has_each_cgroup_once_however_it_is_spelled) {
    const char *outer = make_cgroup(NULL);
    const char *between = make_cgroup(outer);
    const char *inner = make_cgroup(between);
    const char *list[] = {inner, text(" %s/ \n", outer), strrchr(outer, '/') + 1,
                          text("%s//../.", between)};
    struct target *members[] = {spawn_in(between), spawn_in(make_cgroup(inner))};
    struct perfattach_meter *meter = start_meter(
        events, METER_OPTS(.cgroups = list, .cgroup_count = LENGTH(list), .method = method));
    run_on(members[0], touch_pages, PAGES);
    run_on(members[1], touch_pages, PAGES);
    make_cgroup(outer);

    const struct reading *reading = read_cgroups(meter, 0);
    assert_int_equal(reading->info.cgroups, 2);
    assert_faults(faults_of(reading, outer), 2L * PAGES);
    assert_faults(faults_of(reading, inner), PAGES);
}

TEST_EACH_METHOD(stop_and_start_keep_counts_and_deltas_give_intervals) {
    const char *root = make_cgroup(NULL);
    struct target *member = spawn_in(root);
    struct perfattach_meter *meter = open_meter(events, METER_OPTS(.root = root, .method = method));
    run_on(member, touch_pages, PAGES);
    assert_int_equal(meter_total(meter, 0, 0).state, PERF_SET_STATE_NOT_COUNTED);
    for (long round = 1; round <= 2; round++) {
        assert_ok(perfattach_meter_start(meter, &failure));
        run_on(member, touch_pages, PAGES);
        assert_ok(perfattach_meter_stop(meter, &failure));
        run_on(member, touch_pages, PAGES);
        assert_faults(faults_of(read_cgroups(meter, PERFATTACH_READ_DELTA), root), PAGES);
        assert_faults(faults_of(read_cgroups(meter, 0), root), round * PAGES);
    }
    assert_int_equal(counts_of(read_cgroups(meter, PERFATTACH_READ_DELTA), root)->state,
                     PERF_SET_STATE_NOT_COUNTED);
    assert_true(meter_total(meter, PERFATTACH_READ_DELTA, 0).value >= 2L * PAGES);
}

TEST_EACH_METHOD(rows_by_cpu_follow_the_task_and_a_cpu_list_narrows_them) {
    require(NEEDS_SMP);
    const char *root = make_cgroup(NULL);
    struct target *member = spawn_in(root);
    const char *both = text("%d,%d", usable_cpu(0), usable_cpu(1));
    struct perfattach_meter *wide =
        start_meter(events, METER_OPTS(.root = root, .cpus = both, .method = method));
    struct perfattach_meter *narrow = start_meter(
        events, METER_OPTS(.root = root, .cpus = strchr(both, ',') + 1, .method = method));
    for (int i = 0; i < 2; i++) {
        run_on(member, pin_to_cpu, usable_cpu(i));
        run_on(member, touch_pages, PAGES << i);
    }
    const struct reading *reading = read_cgroups(wide, PERFATTACH_READ_PER_CPU);
    assert_int_equal(reading->info.rows, 4);
    for (size_t i = 0; i < 2; i++) {
        const struct perf_set_count count = counts_of(reading, root)[2 * i];
        assert_int_equal(count.cpu, usable_cpu((int)i));
        assert_faults(count.value, PAGES << i);
    }
    assert_faults(faults_of(read_cgroups(narrow, 0), root), 2L * PAGES);
}

TEST(a_new_cgroup_is_counted_from_its_first_task_even_if_it_is_gone_by_the_read) {
    const char *root = make_cgroup(NULL);
    struct perfattach_meter *meter = start_meter(events, METER_OPTS(.root = root));
    const char *parent = make_cgroup(root);
    const char *child = make_cgroup(parent);
    struct target *member = spawn_in(child);
    run_on(member, touch_pages, PAGES);
    remove_with(child, member);
    assert_return_code(rmdir(parent), errno);

    const struct reading *reading = read_cgroups(meter, 0);
    assert_int_equal(find_cgroup(reading, child)->flags, PERFATTACH_CGROUP_REMOVED);
    assert_int_equal(counts_of(reading, child)->flags, PERF_SET_COUNT_ENDED);
    assert_faults(faults_of(reading, child), PAGES);
    assert_faults(faults_of(reading, parent), PAGES);
    reading = read_cgroups(meter, 0);
    assert_int_equal(reading->info.cgroups, 1);
    assert_faults(faults_of(reading, root), PAGES);
}

TEST(without_bpf_a_new_cgroup_is_found_late_and_says_so) {
    const char *root = make_cgroup(NULL);
    struct perfattach_meter *meter =
        start_meter(events, METER_OPTS(.root = root, .method = PERFATTACH_METER_METHOD_EVENTS));
    const char *child = make_cgroup(root);
    struct target *member = spawn_in(child);
    assert_int_equal(counts_of(read_cgroups(meter, PERFATTACH_READ_DELTA), child)->flags,
                     PERF_SET_COUNT_PARTIAL);
    run_on(member, touch_pages, PAGES);
    const struct reading *interval = read_cgroups(meter, PERFATTACH_READ_DELTA);
    assert_faults(faults_of(interval, child), PAGES);
    assert_int_equal(counts_of(interval, child)->flags, 0);
    assert_int_equal(counts_of(read_cgroups(meter, 0), child)->flags, PERF_SET_COUNT_PARTIAL);
}

TEST_EACH_METHOD(a_removed_cgroup_is_delivered_once_and_its_slot_starts_afresh) {
    const char *root = make_cgroup(NULL);
    struct perfattach_meter *meter =
        start_meter(events, METER_OPTS(.root = root, .max_cgroups = 2, .method = method));
    for (long round = 1; round <= 3; round++) {
        const char *child = make_cgroup(root);
        struct target *member = spawn_in(child);
        assert_int_equal(read_cgroups(meter, 0)->info.cgroups, 2);
        run_on(member, touch_pages, round * PAGES);
        remove_with(child, member);
        const struct reading *reading = read_cgroups(meter, PERFATTACH_READ_DELTA);
        assert_int_equal(find_cgroup(reading, child)->flags, PERFATTACH_CGROUP_REMOVED);
        assert_faults(faults_of(reading, child), round * PAGES);
    }
    assert_int_equal(read_cgroups(meter, 0)->info.cgroups, 1);
}

TEST_EACH_METHOD(what_finds_no_room_is_the_overflow_until_there_is_some) {
    const char *root = make_cgroup(NULL);
    const char *lucky = make_cgroup(root);
    struct perfattach_meter *meter =
        start_meter(events, METER_OPTS(.root = root, .max_cgroups = 2, .method = method));
    assert_null(find_cgroup(read_cgroups(meter, 0), NULL));
    const char *unlucky = make_cgroup(root);
    struct target *member = spawn_in(unlucky);
    const char *below = make_cgroup(unlucky);
    run_on(member, touch_pages, PAGES);

    const struct reading *reading = read_cgroups(meter, 0);
    assert_int_equal(reading->info.overflowed, 2);
    assert_int_equal(reading->cgroups[2].flags, PERFATTACH_CGROUP_OVERFLOW);
    assert_faults(faults_of(reading, root), PAGES);
    if (method == PERFATTACH_METER_METHOD_BPF) {
        assert_faults(faults_of(reading, NULL), PAGES);
    } else {
        assert_int_equal(counts_of(reading, NULL)->state, PERF_SET_STATE_NOT_COUNTED);
    }

    assert_return_code(rmdir(below), errno);
    assert_return_code(rmdir(lucky), errno);
    assert_int_equal(read_cgroups(meter, 0)->info.overflowed, 1);
    assert_int_equal(read_cgroups(meter, 0)->info.overflowed, 0);
    run_on(member, touch_pages, PAGES);
    reading = read_cgroups(meter, 0);
    assert_faults(faults_of(reading, unlucky), PAGES);
    assert_int_equal(counts_of(reading, unlucky)->flags, PERF_SET_COUNT_PARTIAL);
    assert_faults(faults_of(reading, root), 2L * PAGES);
}

TEST(cgroups_beyond_the_depth_limit_are_overflow_and_still_reach_the_root) {
    const char *root = make_cgroup(NULL);
    struct perfattach_meter *meter = start_meter(events, METER_OPTS(.root = root));
    const char *deepest = root;
    for (int depth = 0; depth < 35; depth++) {
        deepest = make_cgroup(deepest);
    }
    run_on(spawn_in(deepest), touch_pages, PAGES);
    const struct reading *reading = read_cgroups(meter, 0);
    assert_int_equal(reading->info.overflowed, 3);
    assert_faults(faults_of(reading, root), PAGES);
    assert_faults(faults_of(reading, NULL), PAGES);
}

TEST(names_are_text_and_show_their_container) {
    const char *root = make_cgroup(NULL);
    const char *id = text("%064d", 7);
    const char *old = make_named_cgroup(root, text(".docker-%s.scope", id));
    struct perfattach_meter *meter = start_meter(events, METER_OPTS(.root = root));
    make_named_cgroup(root, "a\033[2J\xff\"b");

    const struct reading *reading = read_cgroups(meter, 0);
    undo_now(meter);
    assert_string_equal(find_cgroup(reading, old)->container_id, id);
    assert_string_equal(find_cgroup(reading, text("%s/a?[2J?\"b", root))->container_id, "");
}

static void touch_move_and_touch(long cgroup_procs) {
    touch_pages(PAGES);
    must(write((int)cgroup_procs, "0", 1) == 1);
    touch_pages(2L * PAGES);
}

TEST_EACH_METHOD(a_task_that_moves_itself_is_charged_on_each_side) {
    const char *root = make_cgroup(NULL);
    const char *from = make_cgroup(root);
    const char *to = make_cgroup(root);
    const int procs = close_later(open(text("%s/cgroup.procs", to), O_WRONLY | O_CLOEXEC));
    struct target *member = spawn_in(from);
    struct perfattach_meter *meter =
        start_meter(events, METER_OPTS(.root = root, .method = method));
    run_on(member, touch_move_and_touch, procs);
    const struct reading *reading = read_cgroups(meter, 0);
    assert_faults(faults_of(reading, from), PAGES);
    assert_faults(faults_of(reading, to), 2L * PAGES);
}

/* A process that never sleeps, and touches pages when it is told to. */
struct spinner {
    pid_t pid;
    atomic_long pages;
};

static void end_spinner(void *object) {
    const struct spinner *spinner = object;
    kill(spinner->pid, SIGKILL);
    waitpid(spinner->pid, NULL, 0);
    munmap(object, sizeof *spinner);
}

static void have_spinner_touch(struct spinner *spinner, long pages) {
    spinner->pages = pages;
    wait_until(spinner->pages == 0);
}

static void serve_without_yielding(struct spinner *spinner) {
    for (const double began = seconds_now();;) {
        must(seconds_now() < began + 3 * PATIENCE_SECONDS);
        if (spinner->pages > 0) {
            touch_pages(spinner->pages);
            spinner->pages = 0;
        }
    }
}

static struct spinner *start_spinner(int cpu) {
    struct spinner *spinner =
        mmap(NULL, sizeof *spinner, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    pin_to_cpu(cpu);
    const pid_t pid = fork();
    must(pid >= 0);
    if (pid == 0) {
        serve_without_yielding(spinner);
    }
    spinner->pid = pid;
    defer(end_spinner, spinner);
    have_spinner_touch(spinner, 1);
    return spinner;
}

TEST_EACH_METHOD(a_task_that_never_yields_is_counted_up_to_now_and_across_a_move) {
    require(NEEDS_SMP);
    const char *root = make_cgroup(NULL);
    const char *from = make_cgroup(root);
    const char *to = make_cgroup(root);
    struct spinner *spinner = start_spinner(usable_cpu(1));
    pin_to_cpu(usable_cpu(0));
    move_to_cgroup(from, spinner->pid);
    struct perfattach_meter *meter =
        start_meter(events, METER_OPTS(.root = root, .method = method));
    have_spinner_touch(spinner, PAGES);
    assert_faults(faults_of(read_cgroups(meter, 0), from), PAGES);
    have_spinner_touch(spinner, PAGES);
    move_to_cgroup(to, spinner->pid);
    have_spinner_touch(spinner, PAGES);
    const struct reading *reading = read_cgroups(meter, 0);
    assert_faults(faults_of(reading, from), 2L * PAGES);
    assert_faults(faults_of(reading, to), PAGES);
}

TEST(descriptors_do_not_depend_on_the_number_of_cgroups) {
    const char *root = make_cgroup(NULL);
    struct perfattach_meter *meter = start_meter(events, METER_OPTS(.root = root));
    const int with_one = count_fds();
    undo_now(meter);
    for (int i = 0; i < 30; i++) {
        make_cgroup(root);
    }
    meter = start_meter(events, METER_OPTS(.root = root));
    assert_int_equal(read_cgroups(meter, 0)->info.cgroups, 31);
    assert_int_equal(count_fds(), with_one);
}

/* A guest has other CPUs than the one in use, and nothing else to run on them. */
TEST_EACH_METHOD(the_root_cgroups_clock_leaves_out_idle_time) {
    require(NEEDS_GUEST);
    require(NEEDS_CGROUPS);
    const double began = seconds_now();
    struct perfattach_meter *meter =
        start_meter("task-clock", METER_OPTS(.root = "/", .method = method));
    spin(100);
    usleep(400000);
    const struct reading *reading = read_cgroups(meter, 0);
    const double seconds = seconds_now() - began;
    assert_string_equal(reading->cgroups[0].path, "/");
    assert_in_range(reading->counts[0].value, 50000000, seconds * 1e9 * online_cpu_count() * 0.7);
}
