/* SPDX-License-Identifier: MIT */
/* The process scope before Linux 5.13, where children inherit the events as threads do. */
#include "support/support.h"

#include <sys/resource.h>
#include <sys/wait.h>

struct opening {
    const char *events;
    const struct perf_set_opts *opts;
    struct perf_set *set;
};

static int open_it(void *context) {
    struct opening *opening = context;
    return perf_set_open(opening->events, opening->opts, &opening->set, &failure);
}

static int refuse_inherit_thread(const struct seccomp_data *call,
                                 __attribute__((unused)) void *context) {
    return attr_of(call) && attr_of(call)->inherit_thread ? EINVAL : 0;
}

/* On a later kernel, the open gets the answers of an earlier one. */
static struct perf_set *start_as_before_5_13(const char *events, const struct perf_set_opts *opts) {
    require(NEEDS_COUNTING);
    require(NEEDS_CHILDREN_LISTS);
    struct opening opening = {events, opts, NULL};
    assert_ok(intercept(open_it, refuse_inherit_thread, &opening));
    start(adopt_set(opening.set));
    return opening.set;
}

static struct perf_set_count delta_of(struct perf_set *set) {
    struct perf_set_count counts[1];
    assert_ok(perf_set_group_delta(set, 0, INTO(counts), &failure));
    return counts[0];
}

static bool is_mixed(struct perf_set *set) {
    return flags_of(set, 0) & PERF_SET_COUNT_MIXED;
}

static void run_a_child(long pages) {
    const pid_t child = fork();
    if (child == 0) {
        touch_pages(pages);
        _exit(0);
    }
    must(waitpid(child, NULL, 0) == child || errno == ECHILD);
}

TEST(old_and_new_threads_are_counted_exactly_and_older_children_are_not) {
    struct target *older_child = spawn_process(NULL);
    struct target *old_thread = spawn_thread(NULL);
    struct perf_set *set = start_as_before_5_13("page-faults", PROCESS());
    struct target *new_thread = spawn_thread(old_thread);
    run_on(old_thread, touch_pages, PAGES);
    run_on(new_thread, touch_pages, PAGES);
    run_on(older_child, touch_pages, PAGES);
    end_target(new_thread);
    assert_faults(exact_total(set, 0), 2L * PAGES);
    assert_int_equal(flags_of(set, 0), 0);
}

TEST(a_living_child_marks_its_interval_and_is_left_out_of_the_next) {
    struct target *process = spawn_process(NULL);
    struct target *thread = spawn_thread(process);
    struct perf_set *set = start_as_before_5_13("page-faults", PROCESS(.pid = id_of(process)));
    struct target *child = spawn_process(thread);
    run_on(child, touch_pages, PAGES);
    assert_true(delta_of(set).flags & PERF_SET_COUNT_MIXED);

    run_on(child, touch_pages, PAGES);
    run_on(thread, touch_pages, PAGES);
    const struct perf_set_count next = delta_of(set);
    assert_int_equal(next.flags & ~PERF_SET_COUNT_USER_ONLY, 0);
    assert_faults(next.value, PAGES);
    assert_true(is_mixed(set));
    assert_int_equal(explain(set, 0), PERFATTACH_REASON_OLD_KERNEL);
    assert_says("5.13");
}

TEST(a_child_that_came_and_went_between_reads_is_noticed) {
    struct perf_set *set = start_as_before_5_13("page-faults", PROCESS());
    assert_false(is_mixed(set));
    run_a_child(PAGES);
    stop(set);
    assert_true(is_mixed(set));
}

static int spin_briefly(__attribute__((unused)) void *unused) {
    for (volatile int i = 0; i < 100000; i++) {
    }
    return 0;
}

TEST(a_brief_child_that_takes_no_fault_is_noticed) {
    static char stack[1 << 16];
    memset(stack, 1, sizeof stack);
    spin_briefly(NULL);
    struct perf_set *set = start_as_before_5_13("task-clock", PROCESS());
    const pid_t child = clone(spin_briefly, stack + sizeof stack, CLONE_VM | SIGCHLD, NULL);
    must(waitpid(child, NULL, 0) == child);
    assert_true(is_mixed(set));
}

TEST(a_child_from_before_a_start_or_a_reset_is_not_counted) {
    struct target *process = spawn_process(NULL);
    struct perf_set *set = start_as_before_5_13("page-faults", PROCESS(.pid = id_of(process)));
    struct target *first = spawn_process(process);
    assert_ok(perf_set_reset(set, &failure));
    stop(set);
    struct target *second = spawn_process(process);
    start(set);
    run_on(first, touch_pages, PAGES);
    run_on(second, touch_pages, PAGES);
    run_on(process, touch_pages, PAGES);
    assert_faults(exact_total(set, 0), PAGES);
    assert_int_equal(flags_of(set, 0), 0);
}

TEST(a_process_that_has_ended_is_marked_as_its_children_have_other_parents) {
    struct target *process = spawn_process(NULL);
    struct perf_set *set = start_as_before_5_13("page-faults", PROCESS(.pid = id_of(process)));
    struct target *orphan = spawn_process(process);
    end_target(process);
    run_on(orphan, touch_pages, PAGES);
    assert_true(is_mixed(set));
}

static void check_children_that_leave_no_trace(void *action) {
    must(sigaction(SIGCHLD, action, NULL) == 0);
    struct perf_set *set = start_as_before_5_13("page-faults", PROCESS());
    run_a_child(PAGES);
    assert_true(is_mixed(set));
}

TEST(a_process_whose_children_are_reaped_for_it_is_marked) {
    require(NEEDS_COUNTING);
    require(NEEDS_CHILDREN_LISTS);
    require(NEEDS_SECCOMP);
    run_in_child(check_children_that_leave_no_trace, &(struct sigaction){.sa_handler = SIG_IGN});
    run_in_child(check_children_that_leave_no_trace, &(struct sigaction){.sa_flags = SA_NOCLDWAIT});
}

TEST(a_look_for_children_that_fails_is_explained_as_such) {
    struct perf_set *set = start_as_before_5_13("page-faults", PROCESS());
    struct rlimit limit;
    must(getrlimit(RLIMIT_NOFILE, &limit) == 0);
    must(setrlimit(RLIMIT_NOFILE, &(struct rlimit){0, limit.rlim_max}) == 0);
    const struct perf_set_count count = delta_of(set);
    must(setrlimit(RLIMIT_NOFILE, &limit) == 0);
    assert_true(count.flags & PERF_SET_COUNT_MIXED);
    assert_int_equal(explain(set, 0), PERFATTACH_REASON_FD_LIMIT);
}

TEST(a_program_that_would_fire_in_children_is_refused) {
    struct firings *programs = load_programs(0);
    struct perf_set *set = start_as_before_5_13("page-faults", PROCESS(.sample_period = 1));
    assert_refused(try_attach(set, programs->progs.on_sample, ATTACH()), NOT_HONOURED);
    assert_says("5.13");
}
