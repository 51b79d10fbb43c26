/* SPDX-License-Identifier: MIT */
/* What an ordinary user can count, and what it is told about the rest. */
#include "support/support.h"

#define USER_TEST(name)                                                                            \
    static void name##_as_user(void);                                                              \
    TEST(name) {                                                                                   \
        run_as_user(name##_as_user);                                                               \
    }                                                                                              \
    static void name##_as_user(void)

static int open_system(const char *events, uint32_t flags) {
    struct perf_set *set = NULL;
    const int result = perf_set_open(events, SYSTEM(.flags = flags), &set, &failure);
    perf_set_close(set);
    return result;
}

USER_TEST(a_user_counts_its_own_process_in_user_mode_and_the_rows_say_so) {
    struct target *process = spawn_process(NULL);
    struct perf_set *set = open_started("{task-clock,page-faults}", PROCESS(.pid = id_of(process)));
    run_on(process, touch_pages, PAGES);
    assert_faults(exact_total(set, 1), PAGES);
    assert_int_equal(total_of(set, 0).flags, 0); /* A clock counts in every mode. */
    assert_int_equal(total_of(set, 1).flags, PERF_SET_COUNT_USER_ONLY);
    assert_int_equal(event_of(set, 1).flags, PERF_SET_COUNT_USER_ONLY);
}

USER_TEST(a_user_counts_its_own_thread_by_cpu) {
    struct perf_set *set = open_set("page-faults", THREAD(.flags = PERF_SET_PER_CPU));
    count_pages(set, PAGES);
    assert_faults(exact_total(set, 0), PAGES);
}

USER_TEST(kernel_events_are_unsupported_once_kernel_mode_is_dropped) {
    struct perf_set *set = open_set("{context-switches,page-faults},cpu-migrations", THREAD());
    count_pages(set, PAGES);
    assert_int_equal(total_of(set, 0).state, PERF_SET_STATE_UNSUPPORTED);
    assert_int_equal(total_of(set, 2).state, PERF_SET_STATE_UNSUPPORTED);
    assert_faults(exact_total(set, 1), PAGES);
    assert_int_equal(explain(set, 0), PERFATTACH_REASON_KERNEL_ONLY);
    assert_refused(try_open("context-switches", THREAD()), KERNEL_ONLY);
}

USER_TEST(kernel_mode_that_was_asked_for_is_never_dropped) {
    assert_refused(try_open("page-faults:k", THREAD()), PERMISSION);
    assert_refused(try_open("page-faults:uk", THREAD()), PERMISSION);
    assert_says("perf_event_paranoid");
}

USER_TEST(kernel_mode_is_never_dropped_from_attrs) {
    const struct perf_event_attr attr = {.type = PERF_TYPE_SOFTWARE};
    struct perf_set *set = NULL;
    assert_refused(perf_set_open_attrs(&attr, NULL, 1, sizeof attr, THREAD(), &set, &failure),
                   PERMISSION);
}

USER_TEST(the_whole_system_is_refused_with_the_setting_and_the_remedy) {
    assert_refused(open_system("cpu-clock", 0), PERMISSION);
    assert_says("perf_event_paranoid");
    assert_says("CAP_PERFMON");
    assert_refused(open_system("cpu-clock", PERF_SET_BEST_EFFORT), PERMISSION);
}

static void open_parent(void) {
    assert_refused(try_open("page-faults", PROCESS(.pid = getppid())), PERMISSION);
    assert_says("CAP_PERFMON");
}

TEST(another_users_process_is_refused) {
    require(NEEDS_ROOT);
    run_as_user(open_parent);
}

static const char *claimed_level;

static void open_at_claimed_level(void) {
    assert_refused(open_system("cpu-clock", 0), PERMISSION);
    assert_says(claimed_level);
}

/* The kernel's setting stays as it is: only what the library reads of it changes. */
TEST(the_error_gives_the_paranoid_level_in_force) {
    require(NEEDS_UNPRIVILEGED);
    require(NEEDS_RESTRICTED);
    const char *levels[] = {"2", "3", "4"};
    for (size_t i = 0; i < LENGTH(levels); i++) {
        claimed_level = levels[i];
        cover_file(PARANOID_PATH, text("%s\n", levels[i]));
        run_as_user(open_at_claimed_level);
    }
}
