/* SPDX-License-Identifier: MIT */
/* The thread and process scopes: who is counted, from when, and until when. */
#include "support/support.h"

static const char self[] = "/proc/self/exe";

TEST(a_thread_set_counts_that_thread_alone) {
    struct target *thread = spawn_thread(NULL);
    struct perf_set *set = open_started("page-faults", THREAD(.pid = id_of(thread)));
    run_on(thread, touch_pages, PAGES);
    touch_pages(PAGES);
    run_on(spawn_thread(thread), touch_pages, PAGES);
    assert_faults(exact_total(set, 0), PAGES);
}

static struct perf_set *opened_elsewhere;

static void open_own_thread(long unused) {
    (void)unused;
    must(perf_set_open("page-faults", THREAD(), &opened_elsewhere, NULL) == 0);
}

TEST(pid_0_is_the_calling_thread_and_not_the_main_one) {
    require(NEEDS_COUNTING);
    struct target *thread = spawn_thread(NULL);
    run_on(thread, open_own_thread, 0);
    start(adopt_set(opened_elsewhere));
    run_on(thread, touch_pages, PAGES);
    touch_pages(3L * PAGES);
    assert_faults(exact_total(opened_elsewhere, 0), PAGES);
}

TEST(a_thread_with_children_counts_what_it_makes_from_now_on) {
    struct target *process = spawn_process(NULL);
    struct target *earlier = spawn_thread(process);
    struct perf_set *set =
        open_set("page-faults", THREAD(.pid = id_of(process), .flags = PERF_SET_CHILDREN));
    struct target *later[] = {spawn_thread(process), spawn_process(process)};
    start(set);
    run_on(earlier, touch_pages, PAGES);
    run_on(later[0], touch_pages, PAGES);
    run_on(later[1], touch_pages, PAGES);
    assert_faults(exact_total(set, 0), 2L * PAGES);
}

TEST(a_process_counts_present_and_future_threads_once_each) {
    struct target *process = spawn_process(NULL);
    struct target *present = spawn_thread(process);
    struct perf_set *set = open_set("{task-clock,page-faults}", PROCESS(.pid = id_of(process)));
    struct target *threads[] = {process, present, spawn_thread(process), spawn_thread(present)};
    start(set);
    for (size_t i = 0; i < LENGTH(threads); i++) {
        run_on(threads[i], touch_pages, PAGES);
    }
    touch_pages(PAGES);
    assert_faults(exact_total(set, 1), LENGTH(threads) * PAGES);
    assert_int_equal(flags_of(set, 1), 0);
}

TEST(a_process_keeps_the_counts_of_threads_that_have_exited) {
    struct target *threads[2] = {spawn_thread(NULL)};
    struct perf_set *set = open_started("{task-clock,page-faults}", PROCESS());
    threads[1] = spawn_thread(NULL);
    for (size_t i = 0; i < LENGTH(threads); i++) {
        run_on(threads[i], touch_pages, PAGES);
        end_target(threads[i]);
    }
    stop(set);
    assert_faults(exact_total(set, 1), 2L * PAGES);
    assert_int_equal(flags_of(set, 1), 0);
}

static uint64_t count_family(uint32_t flags) {
    struct target *process = spawn_process(NULL);
    struct target *child = spawn_process(process);
    struct target *grandchild = spawn_process(child);
    struct target *childs_thread = spawn_thread(child);
    struct perf_set *set = open_set("page-faults", PROCESS(.pid = id_of(process), .flags = flags));
    struct target *family[] = {process,
                               child,
                               grandchild,
                               childs_thread,
                               spawn_process(process),
                               spawn_process(grandchild)};
    start(set);
    for (size_t i = 0; i < LENGTH(family); i++) {
        run_on(family[i], touch_pages, PAGES);
    }
    return exact_total(set, 0);
}

TEST(a_process_leaves_out_its_children) {
    assert_faults(count_family(0), PAGES);
}

TEST(a_process_with_children_counts_present_and_future_descendants) {
    assert_faults(count_family(PERF_SET_CHILDREN), 6L * PAGES);
}

enum { LINEAGES = 4 };
static atomic_bool churn_ends;
static atomic_int lineages_at_rest;
static atomic_bool calls_begin;
static atomic_int lineages_alive;
static atomic_int generations[LINEAGES];

/* Each thread makes a successor, which inherits its counters: a miss or a double lasts. */
static void *churn(void *generation) {
    ++*(atomic_int *)generation;
    if (churn_ends) {
        lineages_at_rest++;
        while (!calls_begin) {
            usleep(500);
        }
        call_getppid(CALLS);
        lineages_alive--;
    } else {
        usleep(500);
        pthread_t successor;
        must(pthread_create(&successor, NULL, churn, generation) == 0);
        pthread_detach(successor);
    }
    return NULL;
}

static void end_churn(void *unused) {
    (void)unused;
    churn_ends = true;
    calls_begin = true;
    wait_until(lineages_alive == 0);
}

TEST(a_process_under_thread_churn_opens_starts_and_counts_each_thread_once) {
    require(NEEDS_TRACEPOINTS);
    /* The last close of a tracepoint is slow, and each retry of an open would be one. */
    open_set(GETPPID_TRACEPOINT, THREAD());
    struct perf_set *sets[20];
    defer(end_churn, &churn_ends);
    for (int i = 0; i < LINEAGES; i++) {
        lineages_alive++;
        churn(&generations[i]);
    }
    for (size_t i = 0; i < LENGTH(sets); i++) {
        /* Otherwise one stalled clone could spoil several opens. */
        for (int lineage = 0; lineage < LINEAGES; lineage++) {
            const int before = generations[lineage];
            wait_until(generations[lineage] != before);
        }
        sets[i] = open_set("{task-clock," GETPPID_TRACEPOINT "}", PROCESS());
        assert_int_equal(total_of(sets[i], 1).raw, 0);
    }
    for (size_t i = 0; i < LENGTH(sets); i++) {
        start(sets[i]);
    }
    churn_ends = true;
    wait_until(lineages_at_rest == LINEAGES);
    undo_now(&churn_ends);
    const uint64_t calls = (uint64_t)LINEAGES * CALLS;
    for (size_t i = 0; i < LENGTH(sets); i++) {
        const struct perf_set_count total = total_of(sets[i], 1);
        assert_in_range(total.value, total.flags & PERF_SET_COUNT_PARTIAL ? 0 : calls, calls);
    }
}

static struct perf_set *open_waiting_for_exec(struct target *process, uint32_t scope) {
    return open_set("{task-clock,page-faults}", SET_OPTS(.scope = scope, .pid = id_of(process),
                                                         .flags = PERF_SET_START_ON_EXEC));
}

TEST(a_set_can_start_at_the_next_exec) {
    for (uint32_t scope = PERF_SET_SCOPE_THREAD; scope <= PERF_SET_SCOPE_PROCESS; scope++) {
        struct target *process = spawn_process(NULL);
        struct perf_set *set = open_waiting_for_exec(process, scope);
        run_on(process, touch_pages, PAGES);
        assert_true(info_of(set).running);
        assert_int_equal(total_of(set, 1).state, PERF_SET_STATE_NOT_COUNTED);
        exec_on(process, self);
        const uint64_t at_start = exact_total(set, 1);
        run_on(process, touch_pages, PAGES);
        assert_faults(exact_total(set, 1) - at_start, PAGES);
    }
}

TEST(stop_cancels_a_start_that_waits_for_an_exec) {
    struct target *process = spawn_process(NULL);
    struct perf_set *set = open_waiting_for_exec(process, PERF_SET_SCOPE_PROCESS);
    stop(set);
    assert_false(info_of(set).running);
    exec_on(process, self);
    assert_int_equal(total_of(set, 1).state, PERF_SET_STATE_NOT_COUNTED);
    start(set);
    run_on(process, touch_pages, PAGES);
    assert_faults(exact_total(set, 1), PAGES);
}

TEST(counting_carries_on_through_an_ordinary_exec) {
    struct target *process = spawn_process(NULL);
    struct perf_set *set = open_started("page-faults", PROCESS(.pid = id_of(process)));
    exec_on(process, self);
    const uint64_t at_exec = exact_total(set, 0);
    run_on(process, touch_pages, PAGES);
    stop(set);
    assert_faults(exact_total(set, 0) - at_exec, PAGES);
    assert_int_equal(flags_of(set, 0), 0);
}

static struct perf_set *count_until_end(struct target *target, uint32_t scope) {
    struct perf_set *set =
        open_started("{task-clock,page-faults}",
                     SET_OPTS(.scope = scope, .pid = id_of(target), .flags = CHILDREN_IF_NEEDED));
    run_on(target, touch_pages, PAGES);
    assert_int_equal(flags_of(set, 1), 0);
    end_target(target);
    return set;
}

TEST(refresh_shows_that_a_thread_has_ended) {
    struct perf_set *set = count_until_end(spawn_thread(NULL), PERF_SET_SCOPE_THREAD);
    assert_ok(perf_set_refresh(set, &failure));
    assert_int_equal(flags_of(set, 1), PERF_SET_COUNT_ENDED);
    assert_faults(exact_total(set, 1), PAGES);
}

TEST(stop_shows_that_a_process_has_ended) {
    struct perf_set *set = count_until_end(spawn_process(NULL), PERF_SET_SCOPE_PROCESS);
    stop(set);
    assert_int_equal(flags_of(set, 1), PERF_SET_COUNT_ENDED);
    assert_faults(exact_total(set, 1), PAGES);
    assert_int_equal(explain(set, 1), PERFATTACH_REASON_NONE);
}

TEST(a_read_shows_the_end_within_a_second) {
    struct perf_set *set = count_until_end(spawn_process(NULL), PERF_SET_SCOPE_PROCESS);
    const double ended = seconds_now();
    double asked = ended;
    while (flags_of(set, 1) != PERF_SET_COUNT_ENDED) {
        assert_true(asked - ended < 1);
        usleep(20000);
        asked = seconds_now();
    }
}

TEST(a_dead_pid_is_refused) {
    struct target *process = spawn_process(NULL);
    end_target(process);
    for (uint32_t scope = PERF_SET_SCOPE_THREAD; scope <= PERF_SET_SCOPE_PROCESS; scope++) {
        const struct perf_set_opts *opts =
            SET_OPTS(.scope = scope, .pid = id_of(process), .flags = PERF_SET_BEST_EFFORT);
        assert_refused(try_open("page-faults", opts), NO_TARGET);
        assert_int_equal(failure.code, ESRCH);
        assert_says(text("%d", id_of(process)));
    }
}
