/* SPDX-License-Identifier: MIT */
/* Counting regions of code. */
#include "support/support.h"

enum { FEW_PAGES = 500, CLOCK = 0, FAULTS = 1 };

/* One group is read directly, and several through the thread's set. */
static const char one_group[] = "{task-clock,page-faults}";
static const char *const layouts[] = {one_group, "task-clock,page-faults"};

static struct perfattach_measurer *measurer;
static struct perf_set_count shared[2];

#define BEGIN(rows) perfattach_measurer_begin(measurer, INTO(rows), &failure)
#define END(rows) perfattach_measurer_end(measurer, INTO(rows), &failure)
#define MEASURER_OPTS(bits)                                                                        \
    (&(struct perfattach_measurer_opts){sizeof(struct perfattach_measurer_opts), (bits)})

static void close_measurer(void *opened) {
    perfattach_measurer_close(opened);
}

static int open_measurer(const char *events, uint32_t flags) {
    require(NEEDS_COUNTING);
    const int count =
        assert_ok(perfattach_measurer_open(events, MEASURER_OPTS(flags), &measurer, &failure));
    defer(close_measurer, measurer);
    memset(shared, 0, sizeof shared);
    return count;
}

static void add_region(long pages) {
    must(BEGIN(shared) == 2);
    touch_pages(pages);
    must(END(shared) == 2);
}

static void assert_region(const struct perf_set_count *rows, long pages) {
    for (uint32_t event = 0; event < 2; event++) {
        assert_int_equal(rows[event].state, PERF_SET_STATE_EXACT);
        assert_int_equal(rows[event].flags & ~(uint32_t)PERF_SET_COUNT_USER_ONLY, 0);
        assert_int_equal(rows[event].event, event);
        assert_int_equal(rows[event].cpu, -1);
        assert_int_equal(rows[event].raw, rows[event].value);
        assert_int_equal(rows[event].enabled_ns, rows[event].running_ns);
    }
    assert_faults(rows[FAULTS].value, pages);
}

TEST(a_region_counts_its_own_work_on_its_own_thread) {
    struct target *other = spawn_thread(NULL);
    for (size_t i = 0; i < LENGTH(layouts); i++) {
        assert_int_equal(open_measurer(layouts[i], 0), 2);
        touch_pages(FEW_PAGES);
        assert_ok(BEGIN(shared));
        assert_int_equal(shared[FAULTS].state, PERF_SET_STATE_NOT_COUNTED);
        touch_pages(FEW_PAGES);
        run_on(other, touch_pages, FEW_PAGES);
        assert_ok(END(shared));
        assert_region(shared, FEW_PAGES);
    }
}

TEST(regions_nest_and_overlap) {
    open_measurer(one_group, 0);
    struct perf_set_count outer[2] = {0};
    struct perf_set_count late[2] = {0};
    assert_ok(BEGIN(outer));
    touch_pages(FEW_PAGES);
    add_region(FEW_PAGES);
    assert_ok(BEGIN(late));
    touch_pages(FEW_PAGES);
    assert_ok(END(outer));
    touch_pages(FEW_PAGES);
    assert_ok(END(late));
    assert_region(shared, FEW_PAGES);
    assert_region(outer, 3L * FEW_PAGES);
    assert_region(late, 2L * FEW_PAGES);
    assert_true(shared[CLOCK].value < outer[CLOCK].value);
}

TEST(regions_add_up_across_threads) {
    struct target *other = spawn_thread(NULL);
    for (size_t i = 0; i < LENGTH(layouts); i++) {
        open_measurer(layouts[i], 0);
        add_region(FEW_PAGES);
        run_on(other, add_region, FEW_PAGES);
        run_on(other, touch_pages, FEW_PAGES);
        run_on(other, add_region, FEW_PAGES);
        assert_region(shared, 3L * FEW_PAGES);
    }
}

TEST(a_lone_event_and_longer_rows_work) {
    open_measurer("page-faults", 0);
    struct {
        struct perf_set_count row;
        uint64_t later_field;
    } rows[1] = {0};
    assert_ok(perfattach_measurer_begin(measurer, &rows[0].row, 1, sizeof rows[0], &failure));
    touch_pages(FEW_PAGES);
    assert_ok(perfattach_measurer_end(measurer, &rows[0].row, 1, sizeof rows[0], &failure));
    assert_faults(rows[0].row.value, FEW_PAGES);
}

TEST(a_region_counts_tracepoints_and_elapsed_time) {
    require(NEEDS_TRACEPOINTS);
    open_measurer(GETPPID_TRACEPOINT ",duration_time", 0);
    call_getppid(CALLS);
    const double began = seconds_now();
    assert_ok(BEGIN(shared));
    call_getppid(CALLS);
    usleep(2000);
    assert_ok(END(shared));
    assert_int_equal(shared[0].value, CALLS);
    assert_in_range(shared[1].value, 2000000, (uint64_t)((seconds_now() - began) * 1e9) + 1000);
}

TEST(an_unsupported_event_has_no_value_and_is_explained) {
    const char *events = "{" UNSUPPORTED_EVENT ",page-faults}";
    open_measurer(events, PERF_SET_BEST_EFFORT);
    add_region(FEW_PAGES);
    assert_int_equal(shared[0].state, PERF_SET_STATE_UNSUPPORTED);
    assert_faults(shared[FAULTS].value, FEW_PAGES);
    struct perfattach_error why;
    assert_int_equal(perfattach_measurer_explain(measurer, 0, &why, NULL), 1);
    assert_int_equal(why.reason, PERFATTACH_REASON_UNSUPPORTED);
    assert_int_equal(perfattach_measurer_explain(measurer, FAULTS, &why, NULL), 0);
    assert_refused(perfattach_measurer_explain(measurer, 2, &why, &failure), INVALID_ARGUMENT);

    struct perfattach_measurer *strict = measurer;
    assert_refused(perfattach_measurer_open(events, NULL, &strict, &failure), UNSUPPORTED);
    assert_null(strict);
}

static int result_elsewhere;

static void end_shared(long unused) {
    (void)unused;
    result_elsewhere = END(shared);
}

TEST(rows_that_are_misused_are_refused_and_unharmed) {
    open_measurer(one_group, 0);
    struct perfattach_measurer *other = measurer;
    open_measurer(one_group, 0);
    assert_refused(END(shared), INVALID_ARGUMENT);
    assert_ok(BEGIN(shared));
    assert_refused(BEGIN(shared), INVALID_ARGUMENT);
    assert_says("has not ended");
    run_on(spawn_thread(NULL), end_shared, 0);
    assert_int_equal(result_elsewhere, -EINVAL);
    assert_refused(perfattach_measurer_end(other, INTO(shared), &failure), INVALID_ARGUMENT);
    touch_pages(FEW_PAGES);
    assert_ok(END(shared));
    assert_region(shared, FEW_PAGES);
    assert_refused(END(shared), INVALID_ARGUMENT);
}

TEST(bad_arguments_are_refused) {
    open_measurer(one_group, 0);
    struct perfattach_measurer *none = NULL;
    assert_refused(perfattach_measurer_open(NULL, NULL, &none, &failure), INVALID_ARGUMENT);
    assert_refused(perfattach_measurer_open(one_group, NULL, NULL, &failure), INVALID_ARGUMENT);
    assert_refused(perfattach_measurer_open("{faults", NULL, &none, &failure), SYNTAX);
    assert_true(perfattach_measurer_open(one_group, MEASURER_OPTS(PERF_SET_CHILDREN), &none, NULL) <
                0);
    assert_refused(perfattach_measurer_begin(NULL, INTO(shared), &failure), INVALID_ARGUMENT);
    assert_refused(perfattach_measurer_begin(measurer, NULL, 2, sizeof shared[0], &failure),
                   INVALID_ARGUMENT);
    assert_refused(perfattach_measurer_begin(measurer, shared, 1, sizeof shared[0], &failure),
                   CAPACITY);
    assert_refused(perfattach_measurer_begin(measurer, shared, 2, sizeof shared[0] - 8, &failure),
                   INVALID_ARGUMENT);
    perfattach_measurer_close(NULL);
}

TEST(a_threads_exit_closes_its_events) {
    open_measurer(one_group, 0);
    const int fds = count_fds();
    struct target *thread = spawn_thread(NULL);
    run_on(thread, add_region, 1);
    run_on(thread, add_region, 1);
    assert_int_equal(count_fds(), fds + 2);
    end_target(thread);
    assert_int_equal(count_fds(), fds);
}

static void open_here(long unused) {
    (void)unused;
    must(perfattach_measurer_open(one_group, NULL, &measurer, NULL) == 2);
}

TEST(a_measurer_outlives_the_thread_that_opened_it) {
    require(NEEDS_COUNTING);
    struct target *opener = spawn_thread(NULL);
    run_on(opener, open_here, 0);
    defer(close_measurer, measurer);
    end_target(opener);
    struct perf_set_event events[2];
    assert_int_equal(assert_ok(perfattach_measurer_get_events(measurer, INTO(events), &failure)),
                     2);
    assert_memory_equal(events[FAULTS].name, "page-faults", strlen("page-faults"));
    memset(shared, 0, sizeof shared);
    add_region(FEW_PAGES);
    assert_region(shared, FEW_PAGES);
}

TEST(a_close_releases_the_events_of_threads_that_live_on) {
    const int fds = count_fds();
    struct target *thread = spawn_thread(NULL);
    for (int round = 0; round < 2; round++) {
        open_measurer(one_group, 0);
        run_on(thread, add_region, FEW_PAGES);
        assert_region(shared, FEW_PAGES);
        undo_now(measurer);
        assert_int_equal(count_fds(), fds);
    }
    end_target(thread);
}

static void use_and_close(void *unused) {
    (void)unused;
    struct perf_set_count rows[2] = {0};
    assert_refused(BEGIN(rows), FORKED);
    assert_says("measurer");
    assert_refused(END(shared), FORKED);
    const int fds = count_fds();
    perfattach_measurer_close(measurer);
    assert_int_equal(count_fds(), fds - 2);
    open_measurer(one_group, 0);
    add_region(FEW_PAGES);
    assert_region(shared, FEW_PAGES);
}

TEST(a_forked_child_can_only_close_it_and_open_another) {
    for (size_t i = 0; i < LENGTH(layouts); i++) {
        open_measurer(layouts[i], 0);
        assert_ok(BEGIN(shared));
        run_in_child(use_and_close, NULL);
        assert_ok(END(shared));
        memset(shared, 0, sizeof shared);
        add_region(FEW_PAGES);
        assert_region(shared, FEW_PAGES);
    }
}

static void measure_in_user_mode(void) {
    open_measurer(one_group, 0);
    run_on(spawn_thread(NULL), add_region, FEW_PAGES);
    assert_region(shared, FEW_PAGES);
    assert_int_equal(shared[FAULTS].flags, PERF_SET_COUNT_USER_ONLY);
}

TEST(an_ordinary_user_measures_user_mode) {
    run_as_user(measure_in_user_mode);
}
