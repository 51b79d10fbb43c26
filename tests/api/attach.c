/* SPDX-License-Identifier: MIT */
/* BPF programs on sampling events. A fault with a period of 1 fires a program exactly once. */
#include "support/support.h"

#define EVERY_FAULT .sample_period = 1

static struct firings *programs;

static struct perf_set *open_attached(const struct perf_set_opts *opts) {
    programs = load_programs(opts->pid ? opts->pid : getpid());
    struct perf_set *set = open_set("page-faults", opts);
    attach(set, programs->progs.on_sample);
    return set;
}

/* The firings that touching PAGES pages causes, on a target or on this thread. */
static uint64_t firings_from(struct target *target) {
    take_firings(programs);
    if (target) {
        run_on(target, touch_pages, PAGES);
    } else {
        touch_pages(PAGES);
    }
    return take_firings(programs);
}

/*
 * Compares one busy CPU's firings with the event's own count there. A virtual CPU that is held up
 * misses timers, so a round may fall short, but none may go over.
 */
static bool keeps_pace(struct perf_set *set, int cpu, uint64_t period_ns) {
    assert_ok(perf_set_reset(set, &failure));
    take_firings(programs);
    start(set);
    spin(100);
    stop(set);
    const uint64_t due = total_on_cpu(set, 0, cpu).value / period_ns;
    assert_in_range(programs->bss->fired[cpu], 0, due + 2);
    return programs->bss->fired[cpu] >= due * 8 / 10;
}

static void assert_fires_every(uint64_t period_ns, const char *event,
                               const struct perf_set_opts *opts) {
    programs = load_programs(0);
    struct perf_set *set = open_set(event, opts);
    attach(set, programs->progs.on_sample);
    /* The first and the last CPU, so that a big machine takes no longer. */
    const int cpus[] = {usable_cpu(0), usable_cpu(usable_cpu_count() - 1)};
    for (size_t i = 0; i < LENGTH(cpus); i++) {
        pin_to_cpu(cpus[i]);
        wait_until(keeps_pace(set, cpus[i], period_ns));
    }
}

TEST(a_program_fires_at_the_asked_rate) {
    assert_fires_every(10000000, "cpu-clock", SYSTEM(.sample_hz = 100));
}

TEST(a_program_fires_at_the_asked_period) {
    assert_fires_every(7000000, "cpu-clock", SYSTEM(.sample_period = 7000000));
}

TEST(a_program_fires_on_the_clock_that_stands_in_for_cycles) {
    require(NEEDS_NO_PMU);
    assert_fires_every(10000000, "cycles",
                       SYSTEM(.flags = PERF_SET_CLOCK_FALLBACK, .sample_period = 10000000));
}

TEST(a_program_is_attached_on_every_cpu) {
    struct perf_set *set = open_attached(SYSTEM(EVERY_FAULT));
    assert_int_equal(event_of(set, 0).attachment, USUAL_ATTACHMENT);
    start(set);
    for (int i = 0; i < usable_cpu_count(); i++) {
        pin_to_cpu(usable_cpu(i));
        touch_pages(PAGES);
        assert_faults(programs->bss->fired[usable_cpu(i)], PAGES);
    }
}

TEST(a_program_fires_only_on_the_listed_cpus) {
    require(NEEDS_SMP);
    pin_to_cpu(usable_cpu(0));
    start(open_attached(SYSTEM(EVERY_FAULT, .cpus = text("%d", usable_cpu(1)))));
    assert_int_equal(firings_from(NULL), 0);
    pin_to_cpu(usable_cpu(1));
    assert_faults(firings_from(NULL), PAGES);
}

TEST(a_program_fires_only_while_the_set_runs) {
    struct perf_set *set = open_attached(THREAD(EVERY_FAULT));
    assert_int_equal(firings_from(NULL), 0);
    start(set);
    assert_faults(firings_from(NULL), PAGES);
    stop(set);
    assert_int_equal(firings_from(NULL), 0);
}

TEST(a_program_goes_to_the_chosen_event_with_its_cookie) {
    programs = load_programs(0);
    struct perf_set *set = open_started("major-faults,minor-faults", THREAD(EVERY_FAULT));
    const uint64_t cookie = COOKIE(0xfedcba9876543210);
    assert_ok(try_attach(set, programs->progs.on_sample, ATTACH(.event = 1, .cookie = cookie)));
    assert_faults(firings_from(NULL), PAGES);
    assert_int_equal(programs->bss->last_cookie, cookie);
    assert_int_equal(event_of(set, 0).attachment, PERF_SET_ATTACHMENT_NONE);
}

TEST(the_caller_may_close_the_program) {
    programs = load_programs(0);
    struct perf_set *set =
        open_started("page-faults", PROCESS(EVERY_FAULT, .flags = CHILDREN_IF_NEEDED));
    const int fd = dup(bpf_program__fd(programs->progs.on_sample));
    assert_ok(perf_set_attach_bpf(set, fd, NULL, &failure));
    close(fd);
    assert_faults(firings_from(NULL), PAGES);
}

TEST(counts_carry_on_after_detach_and_another_program_can_be_attached) {
    struct firings *other = load_programs(0);
    struct perf_set *set = open_attached(THREAD(EVERY_FAULT));
    start(set);
    assert_faults(firings_from(NULL), PAGES);
    detach(set);
    assert_int_equal(event_of(set, 0).attachment, PERF_SET_ATTACHMENT_NONE);
    assert_int_equal(firings_from(NULL), 0);
    attach(set, other->progs.on_sample);
    assert_int_equal(firings_from(NULL), 0);
    assert_faults(take_firings(other), PAGES);
    assert_faults(exact_total(set, 0), 3L * PAGES);
}

TEST(attach_and_detach_reach_threads_that_inherited_the_event) {
    programs = load_programs(0);
    struct target *process = spawn_process(NULL);
    struct perf_set *set = open_started(
        "page-faults", PROCESS(EVERY_FAULT, .pid = id_of(process), .flags = CHILDREN_IF_NEEDED));
    struct target *heir = spawn_thread(process);
    run_on(heir, touch_pages, PAGES);
    attach(set, programs->progs.on_sample);
    assert_faults(firings_from(heir), PAGES);
    struct target *later_heir = spawn_thread(heir);
    assert_faults(firings_from(later_heir), PAGES);
    detach(set);
    assert_int_equal(firings_from(later_heir), 0);
    assert_faults(exact_total(set, 0), 4L * PAGES);
    assert_int_equal(flags_of(set, 0), PERF_SET_COUNT_PARTIAL);
    assert_int_equal(explain(set, 0), PERFATTACH_REASON_GAP);
}

TEST(attaching_to_a_stopped_process_set_leaves_no_gap) {
    struct perf_set *set = open_attached(PROCESS(EVERY_FAULT, .flags = CHILDREN_IF_NEEDED));
    count_pages(set, PAGES);
    assert_int_equal(flags_of(set, 0), 0);
}

TEST(a_program_can_wait_for_an_exec) {
    struct target *process = spawn_process(NULL);
    open_attached(PROCESS(EVERY_FAULT, .pid = id_of(process),
                          .flags = PERF_SET_START_ON_EXEC | CHILDREN_IF_NEEDED));
    assert_int_equal(firings_from(process), 0);
    exec_on(process, "/proc/self/exe");
    assert_faults(firings_from(process), PAGES);
}

/* A forked child holds every link and event open. */
static void assert_calls_take_effect_despite_forks(const struct perf_set_opts *opts) {
    struct perf_set *set = open_attached(opts);
    start(set);
    spawn_process(NULL);
    detach(set);
    assert_int_equal(firings_from(NULL), 0);
    attach(set, programs->progs.on_sample);
    assert_faults(firings_from(NULL), PAGES);
    spawn_process(NULL);
    stop(set);
    assert_int_equal(firings_from(NULL), 0);
    start(set);
    assert_faults(firings_from(NULL), PAGES);
    close_set(set);
    assert_int_equal(firings_from(NULL), 0);
}

TEST(a_forked_child_does_not_keep_a_system_program_firing) {
    assert_calls_take_effect_despite_forks(SYSTEM(EVERY_FAULT));
}

TEST(a_forked_child_does_not_keep_a_thread_program_firing) {
    assert_calls_take_effect_despite_forks(THREAD(EVERY_FAULT));
}

TEST(a_forked_child_does_not_keep_a_process_program_firing) {
    assert_calls_take_effect_despite_forks(PROCESS(EVERY_FAULT, .flags = CHILDREN_IF_NEEDED));
}

static uint64_t cookie_to_attach;

static int attach_with_cookie(void *set) {
    return try_attach(set, programs->progs.on_sample, ATTACH(.cookie = cookie_to_attach));
}

static int attach_without_links(struct perf_set *set, uint64_t cookie) {
    cookie_to_attach = cookie;
    return intercept(attach_with_cookie, refuse_links, set);
}

TEST(without_links_the_ioctl_attaches_and_detach_still_works) {
    programs = load_programs(getpid());
    struct perf_set *set = open_started("page-faults", SYSTEM(EVERY_FAULT));
    for (int round = 1; round <= 2; round++) {
        assert_ok(attach_without_links(set, 0));
        assert_int_equal(event_of(set, 0).attachment, PERF_SET_ATTACHMENT_IOCTL);
        assert_faults(firings_from(NULL), PAGES);
        detach(set);
        assert_int_equal(firings_from(NULL), 0);
        assert_true(exact_total(set, 0) >= 2UL * round * PAGES);
    }
}

TEST(without_links_a_cookie_is_refused) {
    programs = load_programs(0);
    struct perf_set *set = open_started("page-faults", THREAD(EVERY_FAULT));
    assert_refused(attach_without_links(set, 7), NOT_HONOURED);
    assert_says("cookie");
    assert_int_equal(firings_from(NULL), 0);
}

TEST(a_cookie_is_refused_where_events_are_inherited) {
    programs = load_programs(0);
    const struct perf_set_opts *scopes[] = {PROCESS(EVERY_FAULT),
                                            THREAD(EVERY_FAULT, .flags = PERF_SET_CHILDREN)};
    for (size_t i = 0; i < LENGTH(scopes); i++) {
        struct perf_set *set = open_set("page-faults", scopes[i]);
        assert_refused(try_attach(set, programs->progs.on_sample, ATTACH(.cookie = 1)),
                       NOT_HONOURED);
        assert_says("cookie");
    }
}

TEST(an_event_that_can_never_fire_is_refused) {
    programs = load_programs(0);
    struct perf_set *set = open_set("page-faults,dummy/period=1/", THREAD());
    for (uint32_t event = 0; event < 2; event++) {
        assert_refused(try_attach(set, programs->progs.on_sample, ATTACH(.event = event)),
                       NEVER_FIRES);
        assert_int_equal(failure.event, event);
    }
}

TEST(an_unsupported_event_is_refused) {
    programs = load_programs(0);
    struct perf_set *set =
        open_set(UNSUPPORTED_EVENT ",faults", THREAD(EVERY_FAULT, .flags = PERF_SET_BEST_EFFORT));
    assert_refused(try_attach(set, programs->progs.on_sample, NULL), NEVER_FIRES);
}

TEST(a_second_program_is_refused_and_the_first_stays) {
    struct perf_set *set = open_attached(THREAD(EVERY_FAULT));
    assert_refused(try_attach(set, programs->progs.on_sample, NULL), ATTACHED);
    assert_int_equal(failure.code, EEXIST);
    start(set);
    assert_faults(firings_from(NULL), PAGES);
}

TEST(detach_needs_a_program) {
    assert_refused(perf_set_detach_bpf(open_set("faults", THREAD()), 0, &failure), NOT_ATTACHED);
}

TEST(an_fd_that_is_no_fitting_program_is_refused) {
    programs = load_programs(0);
    struct perf_set *set = open_set("page-faults", THREAD(EVERY_FAULT));
    const int fds[] = {-1, 1 << 20, close_later(open("/proc/self/exe", O_RDONLY)),
                       bpf_map__fd(programs->maps.counters),
                       bpf_program__fd(programs->progs.on_tracepoint)};
    for (size_t i = 0; i < LENGTH(fds); i++) {
        assert_refused(perf_set_attach_bpf(set, fds[i], NULL, &failure), BAD_PROGRAM);
    }
    attach(set, programs->progs.on_sample);
}
