/* SPDX-License-Identifier: MIT */
/* Programs and filled maps when CPUs leave and arrive. */
#include "support.h"

enum { PERIOD = 100 };

/* A set with a program that fires on every PERIOD-th fault. */
struct sampler {
    int cpu;
    struct target *worker;
    struct firings *programs;
    struct perf_set *set;
};

static struct sampler open_sampler(const char *events, struct perf_set_opts *opts) {
    struct sampler sampler = {.cpu = spare_cpu(), .worker = spawn_process(NULL)};
    if (opts->cgroup) {
        move_to_cgroup(opts->cgroup, id_of(sampler.worker));
    }
    opts->sample_period = PERIOD;
    sampler.programs = load_programs(0);
    sampler.set = open_set(events, opts);
    return sampler;
}

static int attach_and_start(void *context) {
    const struct sampler *sampler = context;
    const int result = try_attach(sampler->set, sampler->programs->progs.on_sample, NULL);
    return result < 0 ? result : perf_set_start(sampler->set, &failure);
}

static uint64_t firings_of_work(const struct sampler *sampler) {
    take_firings(sampler->programs);
    touch_pages_on(sampler->worker, sampler->cpu);
    return sampler->programs->bss->fired[sampler->cpu];
}

static void assert_fires(const struct sampler *sampler) {
    assert_in_range(firings_of_work(sampler), PAGES / PERIOD, (PAGES + STRAY_FAULTS) / PERIOD);
}

/* It makes no call of the library. */
static void assert_comes_back(const struct sampler *sampler) {
    assert_fires(sampler);
    cycle_cpu(sampler->cpu);
    wait_until(firings_of_work(sampler) > 0);
    assert_fires(sampler);
}

TEST(a_program_and_its_cookie_come_back_by_themselves) {
    const struct sampler sampler = open_sampler("page-faults", SYSTEM());
    assert_ok(
        try_attach(sampler.set, sampler.programs->progs.on_sample, ATTACH(.cookie = COOKIE(42))));
    start(sampler.set);
    assert_comes_back(&sampler);
    pin_to_cpu(sampler.cpu);
    sampler.programs->bss->last_cookie = 0;
    touch_pages(PAGES);
    assert_int_equal(sampler.programs->bss->last_cookie, COOKIE(42));
}

TEST(a_cgroups_program_comes_back_by_itself) {
    require(NEEDS_GUEST);
    struct sampler sampler = open_sampler("page-faults", CGROUP(.cgroup = make_cgroup(NULL)));
    assert_ok(attach_and_start(&sampler));
    assert_comes_back(&sampler);
}

TEST(a_program_that_was_attached_by_ioctl_comes_back_by_itself) {
    struct sampler sampler = open_sampler("{page-faults,cpu-clock}", SYSTEM());
    assert_ok(intercept(attach_and_start, refuse_links, &sampler));
    assert_int_equal(event_of(sampler.set, 0).attachment, PERF_SET_ATTACHMENT_IOCTL);
    assert_comes_back(&sampler);
}

/* Such an attach gives the first group new events, which know nothing of the cycle. */
TEST(an_attach_by_ioctl_does_not_hide_a_cycle_from_the_other_groups) {
    struct sampler sampler = open_sampler("page-faults,minor-faults", SYSTEM());
    cycle_cpu(sampler.cpu);
    assert_ok(intercept(attach_and_start, refuse_links, &sampler));
    assert_fires(&sampler);
    assert_faults(total_on_cpu(sampler.set, 1, sampler.cpu).value, PAGES);
}

TEST(a_detached_program_does_not_come_back) {
    struct sampler sampler = open_sampler("page-faults", SYSTEM());
    assert_ok(attach_and_start(&sampler));
    take_offline(sampler.cpu);
    detach(sampler.set);
    bring_online(sampler.cpu);
    refresh(sampler.set);
    assert_int_equal(firings_of_work(&sampler), 0);
    assert_true(total_on_cpu(sampler.set, 0, sampler.cpu).raw >= PAGES);
}

TEST(an_arriving_cpu_gets_the_program_with_no_call) {
    take_offline(spare_cpu());
    struct sampler sampler = open_sampler("page-faults", SYSTEM());
    assert_ok(attach_and_start(&sampler));
    bring_online(sampler.cpu);
    wait_until(firings_of_work(&sampler) > 0);
    cycle_cpu(sampler.cpu);
    wait_until(firings_of_work(&sampler) > 0);
    assert_fires(&sampler);
}

/* The kernel runs it on every CPU, through an event that is on only one. */
TEST(a_tracepoint_program_outlives_any_cpu) {
    spare_cpu();
    struct firings *programs = load_programs(getpid());
    struct perf_set *set = open_started(GETPPID_TRACEPOINT, SYSTEM());
    attach(set, programs->progs.on_tracepoint);
    for (int cpu = 1; cpu < usable_cpu_count(); cpu++) {
        cycle_cpu(cpu);
        assert_int_equal(refresh(set), 1);
        pin_to_cpu(cpu);
        call_getppid(CALLS);
        assert_int_equal(take_firings(programs), CALLS);
        assert_int_equal(total_on_cpu(set, 0, cpu).value, CALLS);
    }
}

static int64_t map_entry_of(struct firings *programs, int cpu) {
    pin_to_cpu(cpu);
    const int64_t entry = read_through_map(programs);
    pin_to_cpu(0);
    return entry;
}

TEST(a_filled_map_follows_a_cpu_that_arrives_leaves_and_returns) {
    const int cpu = spare_cpu();
    struct target *worker = spawn_process(NULL);
    struct firings *programs = load_programs(0);
    take_offline(cpu);
    struct perf_set *set = open_started("{cpu-clock,page-faults}", SYSTEM());
    assert_int_equal(perf_set_fill_map(set, 1, bpf_map__fd(programs->maps.counters), NULL),
                     usable_cpu_count() - 1);
    for (int round = 0; round < 2; round++) {
        bring_online(cpu);
        wait_until(map_entry_of(programs, cpu) >= 0);
        const int64_t before = map_entry_of(programs, cpu);
        touch_pages_on(worker, cpu);
        assert_faults(map_entry_of(programs, cpu) - before, PAGES);
        take_offline(cpu);
        refresh(set);
    }
}
