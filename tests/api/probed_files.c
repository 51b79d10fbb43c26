/* SPDX-License-Identifier: MIT */
/* A uprobe keeps to the file that was opened, and harms neither its program nor the host. */
#include "support/profiles.h"
#include <sys/mount.h>

static const char *copy_of_worker(void) {
    require(NEEDS_UPROBES);
    return copy_file(WORKER, text("%s/program", make_scratch_folder()));
}

static const char *probe_in(const char *path) {
    return text("uprobe:%s:touch_first", path);
}

/* The twin has another function at the probe's offset. */
TEST(a_file_that_is_replaced_keeps_its_probe_and_the_new_one_gets_none) {
    const char *path = copy_of_worker();
    struct firings *programs = load_programs(0);
    struct worker *old = start_worker(path);
    struct perf_set *set = open_set(probe_in(path), SYSTEM());
    assert_return_code(rename(copy_file(TWIN, text("%s.new", path)), path), errno);
    attach(set, programs->progs.on_probe);
    start(set);
    ask(start_worker(path), "touch 5");
    ask(old, "touch 7");
    assert_int_equal(exact_total(set, 0), 7);
    assert_int_equal(take_firings(programs), 7);
}

TEST(a_file_that_is_overwritten_loses_its_probe_with_no_call) {
    const char *path = copy_of_worker();
    struct perf_set *set = open_started(probe_in(path), SYSTEM());
    struct worker *old = start_worker(path);
    ask(old, "touch 7");
    end_worker(old);
    const int fds = count_fds();
    copy_file(TWIN, path);
    wait_until(count_fds() <= fds - online_cpu_count());
    ask(start_worker(path), "touch 5");
    assert_int_equal(total_of(set, 0).value, 7);
    assert_int_equal(flags_of(set, 0), PERF_SET_COUNT_PARTIAL);
    assert_int_equal(explain(set, 0), PERFATTACH_REASON_NO_TARGET);
    assert_says("changed in place");
}

static void open_and_vanish(void *path) {
    struct perf_set *set = NULL;
    assert_ok(perf_set_open(probe_in(path), PROCESS(), &set, &failure));
    _exit(0);
}

TEST(what_a_killed_host_leaves_in_tracefs_keeps_no_mount_busy) {
    require(NEEDS_GUEST);
    char *path = text("%s", copy_of_worker());
    run_in_child(open_and_vanish, path);
    assert_non_null(strstr(read_file(TRACEFS_PATH "/uprobe_events"), "perfattach/"));
    *strrchr(path, '/') = '\0';
    wait_until(umount(path) == 0);
    /* Opening it so removes every definition, once the kernel has closed their events. */
    wait_until(close(open(TRACEFS_PATH "/uprobe_events", O_WRONLY | O_TRUNC)) == 0);
}

TEST(the_host_keeps_its_lock_on_a_probed_file) {
    const char *path = copy_of_worker();
    const int file = lock_file(path);
    close_set(open_started(probe_in(path), SYSTEM()));
    assert_true(is_locked(file));
}

/* touch.c has another of this name. */
static void touch_first(char *page) {
    *(volatile char *)page = 2;
}

static void touch_with_both(long pages) {
    touch(pages);
    touch_with(touch_first, 2 * pages);
}

TEST(a_name_with_two_definitions_counts_both) {
    require(NEEDS_UPROBES);
    struct firings *programs = load_programs(getpid());
    const char *probe = probe_in(own_executable());
    struct perf_set *sets[] = {open_started(text("{task-clock,%s}", probe), THREAD()),
                               open_started(text("task-clock,%s", probe), PROCESS())};
    attach(open_started(probe, SYSTEM()), programs->progs.on_probe);
    touch_with_both(10);
    assert_int_equal(exact_total(sets[0], 1), 30);
    assert_int_equal(exact_total(sets[1], 1), 30);
    assert_int_equal(take_firings(programs), 30);
    assert_refused(try_open(text("%s+4", probe), THREAD()), UNSUPPORTED);
    assert_says("2 definitions");
}
