/* SPDX-License-Identifier: MIT */
/* Giving a set's counters to BPF programs, through a map. */
#include "support/support.h"

#include <bpf/bpf.h>

static int fill(struct perf_set *set, uint32_t event, const struct firings *programs) {
    return perf_set_fill_map(set, event, bpf_map__fd(programs->maps.counters), &failure);
}

static int make_map(enum bpf_map_type type, int entries) {
    return close_later(bpf_map_create(type, NULL, sizeof(int), sizeof(int), entries, NULL));
}

TEST(a_program_reads_each_cpus_counter_through_the_map) {
    struct firings *programs = load_programs(0);
    struct perf_set *set = open_set("{page-faults,cpu-clock}", SYSTEM());
    assert_int_equal(assert_ok(fill(set, 1, programs)), online_cpu_count());
    count_pages(set, 10);
    for (int i = 0; i < usable_cpu_count(); i++) {
        pin_to_cpu(usable_cpu(i));
        assert_int_equal(read_through_map(programs), total_on_cpu(set, 1, usable_cpu(i)).raw);
    }
}

TEST(a_threads_counter_can_be_read_on_any_cpu) {
    struct firings *programs = load_programs(0);
    struct perf_set *set = open_set("page-faults", THREAD());
    assert_ok(fill(set, 0, programs));
    count_pages(set, PAGES);
    for (int i = 0; i < usable_cpu_count(); i++) {
        pin_to_cpu(usable_cpu(i));
        assert_faults(read_through_map(programs), PAGES);
    }
}

TEST(only_the_listed_cpus_are_filled) {
    require(NEEDS_SMP);
    struct firings *programs = load_programs(0);
    struct perf_set *set = open_started("cpu-clock", SYSTEM(.cpus = text("%d", usable_cpu(1))));
    assert_int_equal(assert_ok(fill(set, 0, programs)), 1);
    pin_to_cpu(usable_cpu(0));
    assert_int_equal(read_through_map(programs), -ENOENT);
    pin_to_cpu(usable_cpu(1));
    assert_true(read_through_map(programs) > 0);
}

TEST(filling_again_replaces_the_entries) {
    struct firings *programs = load_programs(0);
    struct perf_set *set = open_started("cpu-clock,emulation-faults", SYSTEM());
    assert_ok(fill(set, 0, programs));
    assert_true(read_through_map(programs) > 0);
    const int fds = count_fds();
    assert_ok(fill(set, 1, programs));
    assert_int_equal(read_through_map(programs), 0);
    wait_until(count_fds() <= fds);
}

TEST(close_empties_the_map_though_the_caller_closed_its_fd) {
    struct firings *programs = load_programs(0);
    struct perf_set *set = open_started("cpu-clock", SYSTEM());
    const int fd = dup(bpf_map__fd(programs->maps.counters));
    assert_ok(perf_set_fill_map(set, 0, fd, &failure));
    close(fd);
    assert_true(read_through_map(programs) > 0);
    close_set(set);
    assert_int_equal(read_through_map(programs), -ENOENT);
}

TEST(closing_an_old_set_leaves_a_newer_sets_entries_alone) {
    struct firings *programs = load_programs(0);
    struct perf_set *old = open_started("cpu-clock", SYSTEM());
    struct perf_set *newer = open_started("emulation-faults", SYSTEM());
    assert_ok(fill(old, 0, programs));
    assert_ok(fill(newer, 0, programs));
    close_set(old);
    assert_int_equal(read_through_map(programs), 0);
    close_set(newer);
    assert_int_equal(read_through_map(programs), -ENOENT);
}

static struct firings *sampler;

static int attach_sampler(void *set) {
    return try_attach(set, sampler->progs.on_sample, NULL);
}

/* Only a reopen undoes an ioctl attachment. */
TEST(the_map_follows_events_that_a_detach_replaces) {
    struct firings *programs = load_programs(0);
    pin_to_cpu(usable_cpu(0));
    struct perf_set *set = open_started("{cpu-clock,page-faults}", SYSTEM(.sample_hz = 49));
    assert_ok(fill(set, 1, programs));
    sampler = programs;
    assert_ok(intercept(attach_sampler, refuse_links, set));
    detach(set);
    const int64_t before = read_through_map(programs);
    touch_pages(PAGES);
    assert_true(before >= 0 && read_through_map(programs) >= before + PAGES);
}

TEST(inherited_events_are_refused) {
    struct firings *programs = load_programs(0);
    assert_refused(fill(open_set("faults", PROCESS()), 0, programs), NOT_HONOURED);
    assert_refused(fill(open_set("faults", THREAD(.flags = PERF_SET_CHILDREN)), 0, programs),
                   NOT_HONOURED);
}

TEST(an_unsupported_event_is_refused) {
    struct firings *programs = load_programs(0);
    struct perf_set *set =
        open_set(UNSUPPORTED_EVENT ",faults", SYSTEM(.flags = PERF_SET_BEST_EFFORT));
    assert_refused(fill(set, 0, programs), UNSUPPORTED);
}

TEST(an_fd_that_is_no_fitting_map_is_refused) {
    struct firings *programs = load_programs(0);
    struct perf_set *set = open_set("cpu-clock", SYSTEM());
    const int fds[] = {-1, close_later(open("/proc/self/exe", O_RDONLY)),
                       bpf_program__fd(programs->progs.on_sample),
                       make_map(BPF_MAP_TYPE_ARRAY, CPU_SETSIZE)};
    for (size_t i = 0; i < LENGTH(fds); i++) {
        assert_refused(perf_set_fill_map(set, 0, fds[i], &failure), BAD_MAP);
    }
}

TEST(a_map_with_too_few_entries_is_refused_and_stays_empty) {
    require(NEEDS_BPF);
    require(NEEDS_SMP);
    const int map = make_map(BPF_MAP_TYPE_PERF_EVENT_ARRAY, 1);
    assert_refused(perf_set_fill_map(open_set("cpu-clock", SYSTEM()), 0, map, &failure), BAD_MAP);
    assert_int_equal(bpf_map_delete_elem(map, &(int){0}), -ENOENT);
}
