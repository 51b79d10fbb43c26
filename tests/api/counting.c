/* SPDX-License-Identifier: MIT */
/* Starting, stopping and resetting, against known answers. */
#include "support/support.h"

#include <sys/mman.h>

TEST(ten_thousand_fresh_pages_give_ten_thousand_faults) {
    struct perf_set *set = open_set("page-faults", THREAD());
    /* The first round also faults in the code that it runs. */
    count_pages(set, 1);
    const uint64_t before = exact_total(set, 0);
    count_pages(set, 10000);
    assert_in_range(exact_total(set, 0) - before, 10000, 10020);
}

TEST(a_total_has_its_times_and_its_place) {
    struct perf_set *set = open_set("task-clock,page-faults", THREAD());
    count_pages(set, PAGES);
    const struct perf_set_count count = total_of(set, 1);
    assert_int_equal(count.state, PERF_SET_STATE_EXACT);
    assert_faults(count.raw, PAGES);
    assert_true(count.enabled_ns > 0);
    assert_int_equal(count.running_ns, count.enabled_ns);
    assert_int_equal(flags_of(set, 1), 0);
    assert_int_equal(explain(set, 1), PERFATTACH_REASON_NONE);
}

TEST(a_set_opens_stopped_and_is_not_counted) {
    struct perf_set *set = open_set("page-faults", THREAD());
    touch_pages(PAGES);
    assert_false(info_of(set).running);
    assert_int_equal(total_of(set, 0).state, PERF_SET_STATE_NOT_COUNTED);
    assert_int_equal(explain(set, 0), PERFATTACH_REASON_IDLE);
}

TEST(a_target_that_never_ran_is_not_counted) {
    struct target *sleeper = spawn_thread(NULL);
    struct perf_set *set = open_started("page-faults", THREAD(.pid = id_of(sleeper)));
    assert_int_equal(total_of(set, 0).state, PERF_SET_STATE_NOT_COUNTED);
    assert_int_equal(explain(set, 0), PERFATTACH_REASON_IDLE);
    run_on(sleeper, touch_pages, PAGES);
    assert_faults(exact_total(set, 0), PAGES);
}

TEST(a_counter_that_ran_and_saw_nothing_is_an_exact_zero) {
    struct perf_set *set = open_set("emulation-faults", THREAD());
    count_pages(set, 10);
    assert_int_equal(exact_total(set, 0), 0);
}

TEST(a_stopped_set_stands_still) {
    struct perf_set *set = open_set("{task-clock,page-faults}", THREAD());
    count_pages(set, PAGES);
    const struct perf_set_count before = total_of(set, 1);
    touch_pages(PAGES);
    const struct perf_set_count after = total_of(set, 1);
    assert_memory_equal(&before, &after, sizeof before);
}

TEST(group_members_carry_on_after_stop_and_start) {
    struct perf_set *set = open_set("{task-clock,page-faults},minor-faults", THREAD());
    count_pages(set, 10000);
    touch_pages(PAGES);
    count_pages(set, 10000);
    assert_faults(exact_total(set, 1), 20000);
    assert_faults(exact_total(set, 2), 20000);
}

TEST(starting_or_stopping_twice_changes_nothing) {
    struct perf_set *set = open_set("page-faults", THREAD());
    stop(set);
    start(set);
    touch_pages(PAGES);
    start(set);
    assert_true(info_of(set).running);
    stop(set);
    stop(set);
    assert_false(info_of(set).running);
    assert_faults(exact_total(set, 0), PAGES);
}

TEST(reset_restarts_values_and_times_alike) {
    struct perf_set *set = open_set("{task-clock,page-faults}", THREAD());
    count_pages(set, 10000);
    assert_ok(perf_set_reset(set, &failure));
    const struct perf_set_count count = total_of(set, 1);
    assert_int_equal(count.state, PERF_SET_STATE_NOT_COUNTED);
    assert_int_equal(count.raw | count.enabled_ns | count.running_ns, 0);
    assert_false(info_of(set).running);
    count_pages(set, PAGES);
    assert_faults(exact_total(set, 1), PAGES);
}

TEST(a_running_set_keeps_running_through_reset) {
    struct perf_set *set = open_started("page-faults", THREAD());
    touch_pages(10000);
    assert_ok(perf_set_reset(set, &failure));
    touch_pages(PAGES);
    assert_true(info_of(set).running);
    assert_faults(exact_total(set, 0), PAGES);
}

TEST(reset_forgets_threads_that_have_exited) {
    struct perf_set *set = open_started("page-faults", PROCESS());
    struct target *thread = spawn_thread(NULL);
    run_on(thread, touch_pages, 10000);
    end_target(thread);
    assert_ok(perf_set_reset(set, &failure));
    touch_pages(PAGES);
    assert_faults(exact_total(set, 0), PAGES);
}

/* The clock may run ahead of CPU time, which leaves out what a hypervisor steals. */
TEST(task_clock_counts_nanoseconds_on_the_cpu) {
    struct perf_set *set = open_set("task-clock", THREAD());
    const double began = seconds_now();
    start(set);
    spin(30);
    stop(set);
    const double at_most = (seconds_now() - began) * 1.1e9;
    assert_in_range(exact_total(set, 0), 27000000, (uint64_t)at_most);
}

TEST(each_sleep_is_a_context_switch) {
    require(NEEDS_ROOT);
    struct perf_set *set = open_started("context-switches", THREAD());
    for (int i = 0; i < 10; i++) {
        usleep(5000);
    }
    /* A thread that is held up for the whole sleep need not switch. */
    assert_true(exact_total(set, 0) >= 5);
}

/* The kernel takes these faults, as it fills the pages. */
static void count_pages_filled_by_kernel(struct perf_set *set) {
    const size_t size = PAGES * sysconf(_SC_PAGESIZE);
    void *memory = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    madvise(memory, size, MADV_NOHUGEPAGE);
    const long page_size = sysconf(_SC_PAGESIZE);
    start(set);
    for (size_t offset = 0; offset < size; offset += page_size) {
        must(syscall(SYS_getcpu, (char *)memory + offset, NULL, NULL) == 0);
    }
    stop(set);
    munmap(memory, size);
}

TEST(modifiers_split_user_mode_from_kernel_mode) {
    require(NEEDS_ROOT);
    struct perf_set *set = open_set("page-faults:u,page-faults:k,page-faults:uk", THREAD());
    count_pages(set, 3L * PAGES);
    count_pages_filled_by_kernel(set);
    assert_faults(exact_total(set, 0), 3L * PAGES);
    assert_faults(exact_total(set, 1), PAGES);
    assert_faults(exact_total(set, 2), 4L * PAGES);
    assert_int_equal(flags_of(set, 0), PERF_SET_COUNT_USER_ONLY);
    assert_int_equal(flags_of(set, 1) | flags_of(set, 2), 0);
}

TEST(a_pinned_group_counts) {
    struct perf_set *set = open_set("{task-clock,page-faults}:D", THREAD());
    count_pages(set, PAGES);
    assert_faults(exact_total(set, 1), PAGES);
}

TEST(sets_do_not_disturb_each_other) {
    struct perf_set *outer = open_started("page-faults", THREAD());
    struct perf_set *inner = open_set("page-faults", THREAD());
    count_pages(inner, PAGES);
    assert_ok(perf_set_reset(inner, &failure));
    close_set(inner);
    touch_pages(PAGES);
    assert_faults(exact_total(outer, 0), 2L * PAGES);
}
