/* SPDX-License-Identifier: MIT */
/* A set's sizes and descriptors, and the dry run. */
#include "support/support.h"

#include <sys/mman.h>

static const char two_groups[] = "{task-clock,page-faults},minor-faults";

static struct perf_set_fd fds[3 * CPU_SETSIZE];

static int fds_of(struct perf_set *set, uint32_t event) {
    const int count = assert_ok(perf_set_get_fds(set, event, INTO(fds), &failure));
    for (int i = 0; i < count; i++) {
        assert_int_equal(fcntl(close_later(fds[i].fd), F_GETFD), FD_CLOEXEC);
    }
    return count;
}

TEST(info_gives_the_capacity_for_each_call) {
    const struct perf_set_info info = info_of(open_set(two_groups, SYSTEM()));
    assert_int_equal(info.events, 3);
    assert_int_equal(info.groups, 2);
    assert_int_equal(info.cpus, online_cpu_count());
    assert_int_equal(info.per_cpu_rows, 3 * online_cpu_count());
    assert_int_equal(info.fds, 3 * online_cpu_count());
}

TEST(a_system_event_has_an_fd_for_each_cpu) {
    struct perf_set *set = open_set(two_groups, SYSTEM());
    assert_int_equal(fds_of(set, PERF_SET_ALL_EVENTS), info_of(set).fds);
    assert_int_equal(fds_of(set, 1), online_cpu_count());
    for (int i = 0; i < online_cpu_count(); i++) {
        assert_int_equal(fds[i].event, 1);
        assert_int_equal(fds[i].tid, -1);
        assert_true(fds[i].cpu > (i == 0 ? -1 : fds[i - 1].cpu));
    }
}

TEST(a_process_event_has_an_fd_for_each_thread) {
    struct target *process = spawn_process(NULL);
    const pid_t tids[] = {id_of(process), id_of(spawn_thread(process))};
    assert_int_equal(fds_of(open_set("faults", PROCESS(.pid = tids[0])), 0), 2);
    const bool swapped = fds[0].tid != tids[0];
    assert_int_equal(fds[swapped].tid, tids[0]);
    assert_int_equal(fds[!swapped].tid, tids[1]);
    assert_int_equal(fds[0].cpu, -1);
}

TEST(an_unsupported_event_has_no_fds) {
    struct perf_set *set =
        open_set(UNSUPPORTED_EVENT ",faults", THREAD(.flags = PERF_SET_BEST_EFFORT));
    assert_int_equal(fds_of(set, 0), 0);
    assert_int_equal(info_of(set).fds, 1);
}

TEST(fds_read_in_the_documented_format) {
    struct perf_set *set = open_set(two_groups, THREAD());
    count_pages(set, PAGES);
    assert_int_equal(fds_of(set, PERF_SET_ALL_EVENTS), 3);
    uint64_t words[8];
    assert_int_equal(read(fds[0].fd, words, sizeof words), 5 * sizeof *words);
    assert_int_equal(words[0], 2);
    assert_int_equal(words[4], exact_total(set, 1));
    for (int event = 1; event <= 2; event++) {
        assert_int_equal(read(fds[event].fd, words, sizeof words), 3 * sizeof *words);
        assert_int_equal(words[0], exact_total(set, event));
    }
}

TEST(closing_a_duplicate_leaves_the_set_working) {
    struct perf_set *set = open_set("faults", THREAD());
    assert_ok(perf_set_get_fds(set, 0, INTO(fds), &failure));
    close(fds[0].fd);
    count_pages(set, PAGES);
    assert_faults(exact_total(set, 0), PAGES);
}

TEST(close_stops_an_event_that_a_duplicate_keeps_alive) {
    struct perf_set *set = open_started("faults", THREAD());
    fds_of(set, 0);
    touch_pages(PAGES);
    close_set(set);
    touch_pages(PAGES);
    uint64_t words[3];
    assert_int_equal(read(fds[0].fd, words, sizeof words), sizeof words);
    assert_faults(words[0], PAGES);
}

TEST(a_duplicate_can_map_the_ring_buffer) {
    struct perf_set *set = open_set("faults", THREAD(.sample_period = 1));
    fds_of(set, 0);
    const size_t size = 2 * sysconf(_SC_PAGESIZE);
    struct perf_event_mmap_page *ring = mmap(NULL, size, PROT_READ, MAP_SHARED, fds[0].fd, 0);
    assert_ptr_not_equal(ring, MAP_FAILED);
    count_pages(set, 100);
    const uint64_t written = ring->data_head;
    munmap(ring, size);
    assert_true(written >= 100 * sizeof(struct perf_event_header));
}

static void assert_dry_run_is_right(const struct perf_set_opts *opts) {
    const int before = count_fds();
    const int predicted = assert_ok(perf_set_dry_run(two_groups, opts, &failure));
    assert_int_equal(count_fds(), before);
    open_set(two_groups, opts);
    assert_int_equal(count_fds() - before, predicted);
}

TEST(a_dry_run_gives_the_fds_that_a_task_set_keeps) {
    struct target *process = spawn_process(NULL);
    spawn_thread(process);
    spawn_process(process);
    assert_dry_run_is_right(THREAD());
    assert_dry_run_is_right(THREAD(.flags = PERF_SET_PER_CPU));
    assert_dry_run_is_right(PROCESS(.pid = id_of(process)));
    assert_dry_run_is_right(PROCESS(.pid = id_of(process), .flags = PERF_SET_CHILDREN));
    assert_dry_run_is_right(PROCESS(.pid = id_of(process), .cpus = text("%d", usable_cpu(0))));
}

TEST(a_dry_run_gives_the_fds_that_a_system_set_keeps) {
    assert_dry_run_is_right(NULL);
    assert_dry_run_is_right(SYSTEM(.cpus = text("%d", usable_cpu(0))));
    assert_dry_run_is_right(SYSTEM(.flags = PERF_SET_WATCH_CPUS));
}

TEST(a_dry_run_gives_the_fds_that_a_cgroup_set_keeps) {
    assert_dry_run_is_right(CGROUP(.cgroup = make_cgroup(NULL)));
}

static int dry_run(void *unused) {
    (void)unused;
    return perf_set_dry_run("cycles,faults", NULL, &failure);
}

static int count_opens(const struct seccomp_data *call, void *opens) {
    *(int *)opens += attr_of(call) != NULL;
    return 0;
}

TEST(a_dry_run_opens_no_event) {
    int opens = 0;
    assert_true(assert_ok(intercept(dry_run, count_opens, &opens)) >= 2 * online_cpu_count());
    assert_int_equal(opens, 0);
}

TEST(a_dry_run_checks_the_event_string) {
    assert_refused(perf_set_dry_run("{faults", NULL, &failure), SYNTAX);
    assert_refused(perf_set_dry_run("fautls", NULL, &failure), UNKNOWN_EVENT);
}

TEST(a_program_needs_one_fd_and_one_for_each_of_its_events) {
    require(NEEDS_LINUX_5_15);
    struct firings *programs = load_programs(0);
    struct perf_set *set = open_set(two_groups, SYSTEM(.sample_hz = 49));
    const int before = count_fds();
    attach(set, programs->progs.on_sample);
    assert_int_equal(count_fds() - before, 1 + online_cpu_count());
    detach(set);
    assert_int_equal(count_fds(), before);
}
