/* SPDX-License-Identifier: MIT */
/* A row for each thread of a process. */
#include "support/support.h"

#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/utsname.h>

/* A leader, a member and a lone event each have their own kind of exit record. */
static const char events[] = "{page-faults,task-clock,minor-faults},page-faults";
enum { LEADER, CLOCK, MEMBER, LONE, EVENTS };
static const int fault_events[] = {LEADER, MEMBER, LONE};

enum { FEW_PAGES = 500, MOST_THREADS = PERF_SET_MAX_ENDED_THREADS + 16 };
enum { PARTIAL = PERF_SET_COUNT_PARTIAL, ENDED = PERF_SET_COUNT_ENDED };

static struct perf_set_thread threads[MOST_THREADS];
static struct perf_set_count rows[MOST_THREADS * EVENTS];
static int listed;

#define EACH_THREAD_OF(target, more)                                                               \
    PROCESS(.pid = id_of(target), .flags = PERF_SET_PER_THREAD | (more))

static int read_threads(struct perf_set *set) {
    return listed = assert_ok(perf_set_read_per_thread(set, INTO(threads), INTO(rows), &failure));
}

static int read_deltas(struct perf_set *set) {
    return listed = assert_ok(perf_set_delta_per_thread(set, INTO(threads), INTO(rows), &failure));
}

static int index_of(const struct target *target) {
    for (int i = listed - 1; i >= 0; i--) {
        if (threads[i].tid == id_of(target)) {
            return i;
        }
    }
    fail_with("thread %d has no rows", id_of(target));
}

static struct perf_set_count row_of(int thread, int event) {
    struct perf_set_count row = rows[(thread * EVENTS) + event];
    assert_int_equal(row.event, event);
    row.flags &= ~(uint32_t)PERF_SET_COUNT_USER_ONLY;
    return row;
}

static void assert_thread(const struct target *target, long pages, uint32_t flags) {
    for (size_t i = 0; i < LENGTH(fault_events); i++) {
        const struct perf_set_count row = row_of(index_of(target), fault_events[i]);
        assert_int_equal(row.state, PERF_SET_STATE_EXACT);
        assert_int_equal(row.flags, flags);
        assert_faults(row.value, pages);
    }
}

static uint64_t sum_of_rows(int event) {
    uint64_t sum = 0;
    for (int i = 0; i < listed; i++) {
        sum += row_of(i, event).value;
    }
    return sum;
}

/* With more CPUs, the sets of these tests are too large to get exit records. */
static bool must_report_exits(void) {
    struct utsname system;
    return uname(&system) == 0 && strverscmp(system.release, "6.19") >= 0 &&
           online_cpu_count() <= 64;
}

/* The rows add up to the totals, unless a thread's exit went unreported and its rows say so. */
static void assert_rows_add_up(struct perf_set *set) {
    for (size_t i = 0; i < LENGTH(fault_events); i++) {
        const int event = fault_events[i];
        uint32_t flags = 0;
        for (int thread = 0; thread < listed; thread++) {
            flags |= row_of(thread, event).flags;
        }
        const uint64_t total = exact_total(set, event);
        assert_in_range(sum_of_rows(event), flags & PARTIAL && !must_report_exits() ? 0 : total,
                        total);
    }
}

/* A thread that began while the set ran, and has ended. */
static void assert_ended_later_thread(const struct target *target, long pages) {
    const uint32_t lack =
        must_report_exits() ? 0 : row_of(index_of(target), LEADER).flags & PARTIAL;
    assert_thread(target, pages, ENDED | lack);
}

/* Any call on the set gives the thread its events, if the set's own thread has not yet. */
static struct target *spawn_counted(struct perf_set *set, struct target *parent) {
    struct target *thread = spawn_thread(parent);
    info_of(set);
    return thread;
}

TEST(each_thread_at_the_open_has_its_own_exact_rows) {
    struct target *process = spawn_process(NULL);
    struct target *all[] = {process, spawn_thread(process), spawn_thread(process)};
    struct perf_set *set = open_started(events, EACH_THREAD_OF(process, 0));
    for (long i = 0; i < 3; i++) {
        run_on(all[i], touch_pages, (i + 1) * FEW_PAGES);
    }
    end_target(all[1]);
    stop(set);
    assert_int_equal(info_of(set).threads, 3);
    assert_int_equal(read_threads(set), 3);
    for (long i = 0; i < 3; i++) {
        assert_int_equal(threads[i].pid, id_of(process));
        assert_thread(all[i], (i + 1) * FEW_PAGES, i == 1 ? ENDED : 0);
    }
    assert_rows_add_up(set);
}

TEST(a_later_thread_is_partial_for_its_first_interval_only) {
    struct target *process = spawn_process(NULL);
    struct perf_set *set = open_started(events, EACH_THREAD_OF(process, 0));
    struct target *later = spawn_counted(set, process);
    run_on(later, touch_pages, FEW_PAGES);
    assert_int_equal(read_deltas(set), 2);
    assert_int_equal(index_of(later), 1);
    assert_thread(later, FEW_PAGES, PARTIAL);
    run_on(later, touch_pages, 2L * FEW_PAGES);
    read_deltas(set);
    assert_thread(later, 2L * FEW_PAGES, 0);
    read_threads(set);
    assert_thread(later, 3L * FEW_PAGES, PARTIAL);

    /* Its exit record has its whole life, which is the total and not the delta. */
    run_on(later, touch_pages, FEW_PAGES);
    end_target(later);
    read_deltas(set);
    assert_thread(later, FEW_PAGES, ENDED);
    assert_int_equal(read_deltas(set), 1);
    read_threads(set);
    assert_ended_later_thread(later, 4L * FEW_PAGES);
    assert_faults(exact_total(set, LEADER), 4L * FEW_PAGES);
}

TEST(a_later_thread_is_counted_with_no_call_on_the_set) {
    struct target *process = spawn_process(NULL);
    struct perf_set *set = open_started(events, EACH_THREAD_OF(process, 0));
    const int fds = count_fds();
    struct target *later = spawn_thread(process);
    wait_until(count_fds() >= fds + EVENTS);
    end_target(later);
    wait_until(count_fds() == fds);
    assert_int_equal(read_threads(set), 2);
}

TEST(a_later_threads_exit_is_reported_after_its_creator_has_ended) {
    struct target *process = spawn_process(NULL);
    struct target *creator = spawn_thread(process);
    struct perf_set *set = open_started(events, EACH_THREAD_OF(process, 0));
    struct target *later = spawn_counted(set, creator);
    end_target(creator);
    run_on(later, touch_pages, FEW_PAGES);
    end_target(later);
    stop(set);
    read_threads(set);
    assert_ended_later_thread(later, FEW_PAGES);
    assert_rows_add_up(set);
}

enum { BRIEF_PAGES = 8 };
static pthread_barrier_t all_started;

static void *be_brief(void *unused) {
    touch_pages(BRIEF_PAGES);
    pthread_barrier_wait(&all_started);
    return unused;
}

static void run_brief_threads(long count) {
    pthread_t brief[count];
    pthread_attr_t small;
    must(pthread_attr_init(&small) == 0 && pthread_attr_setstacksize(&small, 1 << 18) == 0);
    must(pthread_barrier_init(&all_started, NULL, (unsigned)count) == 0);
    for (long i = 0; i < count; i++) {
        must(pthread_create(&brief[i], &small, be_brief, NULL) == 0);
    }
    for (long i = 0; i < count; i++) {
        must(pthread_join(brief[i], NULL) == 0);
    }
}

static void wait_for_one_thread(const struct target *process) {
    const char *tasks = text("/proc/%d/task", id_of(process));
    wait_until(count_entries(tasks) == 1);
}

static void count_brief_threads(void) {
    const int count = machine_has(NEEDS_GUEST) ? 30 : 200;
    struct target *process = spawn_process(NULL);
    struct perf_set *set = open_started(events, EACH_THREAD_OF(process, 0));
    run_on(process, run_brief_threads, count);
    wait_for_one_thread(process);
    stop(set);
    assert_int_equal(read_threads(set), 1 + count);
    for (int i = 1; i < listed; i++) {
        const struct perf_set_count row = row_of(i, MEMBER);
        assert_int_equal(row.flags & ~(must_report_exits() ? 0 : PARTIAL), ENDED);
        assert_in_range(row.value, row.flags & PARTIAL ? 0 : BRIEF_PAGES, STRAY_FAULTS);
    }
    assert_rows_add_up(set);
    /* The kernel swaps threads' counts by position, and a mix-up would put time among faults. */
    assert_in_range(exact_total(set, LEADER), count * BRIEF_PAGES, count * STRAY_FAULTS);
    assert_int_equal(exact_total(set, LONE), exact_total(set, LEADER));
}

TEST(hundreds_of_brief_threads_that_exit_at_once_add_up_to_the_total) {
    count_brief_threads();
}

TEST(an_ordinary_user_counts_each_thread) {
    run_as_user(count_brief_threads);
}

TEST(children_have_rows_only_if_they_are_asked_for) {
    struct target *process = spawn_process(NULL);
    struct target *earlier = spawn_process(process);
    struct perf_set *with = open_started(events, EACH_THREAD_OF(process, PERF_SET_CHILDREN));
    struct perf_set *without = open_started(events, EACH_THREAD_OF(process, 0));
    struct target *later = spawn_process(earlier);
    struct target *childs_thread = spawn_counted(with, later);
    spawn_process(process);
    run_on(earlier, touch_pages, FEW_PAGES);
    run_on(childs_thread, touch_pages, 2L * FEW_PAGES);
    assert_int_equal(read_threads(with), 5);
    assert_thread(earlier, FEW_PAGES, 0);
    assert_thread(childs_thread, 2L * FEW_PAGES, PARTIAL);
    assert_int_equal(threads[index_of(childs_thread)].pid, id_of(later));
    assert_int_equal(read_threads(without), 1);
}

static void take_name(long number) {
    static const char *const names[] = {"first", "fifteen-letters", "a\tb\xff"};
    must(prctl(PR_SET_NAME, names[number], 0, 0, 0) == 0);
}

TEST(a_thread_has_its_creators_name_until_it_takes_another) {
    struct target *process = spawn_process(NULL);
    run_on(process, take_name, 0);
    struct perf_set *set = open_started(events, EACH_THREAD_OF(process, 0));
    struct target *heir = spawn_thread(process);
    struct target *renamed = spawn_thread(process);
    run_on(renamed, take_name, 1);
    end_target(renamed);
    run_on(process, take_name, 2);
    read_threads(set);
    assert_string_equal(threads[index_of(heir)].name, "first");
    assert_string_equal(threads[index_of(renamed)].name, "fifteen-letters");
    assert_int_equal(threads[0].name[0], 'a');
    assert_null(strpbrk(threads[0].name, "\t\xff"));
}

TEST(a_thread_that_execs_takes_the_leaders_id_and_keeps_its_counts) {
    struct target *process = spawn_process(NULL);
    struct target *thread = spawn_thread(process);
    struct perf_set *set = open_started(events, EACH_THREAD_OF(process, 0));
    run_on(process, touch_pages, FEW_PAGES);
    run_on(thread, touch_pages, PAGES);
    exec_on(thread, "/proc/self/exe");
    assert_int_equal(read_deltas(set), 2);
    const int ended = row_of(0, LEADER).flags == ENDED ? 0 : 1;
    assert_faults(row_of(ended, LEADER).value, FEW_PAGES);
    assert_int_equal(threads[1 - ended].tid, id_of(process));
    assert_string_equal(threads[1 - ended].name, "exe");
    assert_true(row_of(1 - ended, LEADER).value > PAGES);
    run_on(thread, touch_pages, FEW_PAGES);
    assert_int_equal(read_deltas(set), 1);
    assert_thread(process, FEW_PAGES, 0);
}

TEST(threads_count_from_the_exec_that_starts_the_set) {
    struct target *process = spawn_process(NULL);
    struct perf_set *set = open_set(events, EACH_THREAD_OF(process, PERF_SET_START_ON_EXEC));
    run_on(process, touch_pages, PAGES);
    read_deltas(set);
    assert_int_equal(row_of(0, LEADER).state, PERF_SET_STATE_NOT_COUNTED);
    exec_on(process, "/proc/self/exe");
    struct target *later = spawn_counted(set, process);
    read_deltas(set);
    run_on(process, touch_pages, FEW_PAGES);
    run_on(later, touch_pages, 2L * FEW_PAGES);
    read_deltas(set);
    assert_thread(process, FEW_PAGES, 0);
    assert_thread(later, 2L * FEW_PAGES, 0);
}

TEST(a_stop_cancels_each_threads_start_at_the_exec) {
    struct target *process = spawn_process(NULL);
    struct perf_set *set = open_set(events, EACH_THREAD_OF(process, PERF_SET_START_ON_EXEC));
    stop(set);
    exec_on(process, "/proc/self/exe");
    read_threads(set);
    assert_int_equal(row_of(0, LEADER).state, PERF_SET_STATE_NOT_COUNTED);
    start(set);
    run_on(process, touch_pages, FEW_PAGES);
    read_threads(set);
    assert_thread(process, FEW_PAGES, 0);
}

TEST(rows_follow_the_sets_stops_starts_and_resets) {
    struct target *process = spawn_process(NULL);
    struct perf_set *set = open_set(events, EACH_THREAD_OF(process, 0));
    struct target *kept = spawn_thread(process);
    struct target *dropped = spawn_thread(process);
    for (int round = 0; round < 2; round++) {
        stop(set);
        run_on(kept, touch_pages, FEW_PAGES);
        start(set);
        run_on(kept, touch_pages, FEW_PAGES);
    }
    end_target(dropped);
    assert_int_equal(read_deltas(set), 3);
    assert_thread(kept, 2L * FEW_PAGES, 0);
    struct perf_set_count deltas[EVENTS];
    assert_ok(perf_set_group_delta(set, PERF_SET_ALL_GROUPS, INTO(deltas), &failure));
    assert_faults(deltas[LEADER].value, 2L * FEW_PAGES);

    assert_ok(perf_set_reset(set, &failure));
    run_on(kept, touch_pages, FEW_PAGES);
    end_target(kept);
    assert_int_equal(read_threads(set), 2);
    assert_thread(kept, FEW_PAGES, ENDED);
}

TEST(unsupported_and_tool_events_have_rows_with_no_value) {
    struct target *process = spawn_process(NULL);
    struct perf_set *set =
        open_started("{" UNSUPPORTED_EVENT ",page-faults},duration_time," UNSUPPORTED_EVENT,
                     EACH_THREAD_OF(process, PERF_SET_BEST_EFFORT));
    struct target *later = spawn_counted(set, process);
    run_on(later, touch_pages, FEW_PAGES);
    end_target(later);
    read_threads(set);
    assert_int_equal(row_of(1, 0).state, PERF_SET_STATE_UNSUPPORTED);
    assert_faults(row_of(1, 1).value, FEW_PAGES);
    assert_int_equal(row_of(1, 2).state, PERF_SET_STATE_NOT_COUNTED);
    assert_int_equal(row_of(1, 3).state, PERF_SET_STATE_UNSUPPORTED);
}

TEST(threads_that_ended_long_ago_share_a_row) {
    if (machine_has(NEEDS_GUEST)) {
        print_message("missing: native speed; a guest takes minutes to start so many threads\n");
        skip();
    }
    struct target *process = spawn_process(NULL);
    struct perf_set *set = open_started(events, EACH_THREAD_OF(process, 0));
    enum { BATCH = 16 };
    for (int ended = 0; ended <= PERF_SET_MAX_ENDED_THREADS; ended += BATCH) {
        run_on(process, run_brief_threads, BATCH);
        info_of(set);
    }
    wait_for_one_thread(process);
    stop(set);
    assert_int_equal(read_threads(set), 2 + PERF_SET_MAX_ENDED_THREADS);
    assert_int_equal(threads[0].tid, 0);
    assert_string_equal(threads[0].name, "[other]");
    assert_rows_add_up(set);
}

static void limit_fds(int more) {
    const int lowest_free = dup(0);
    close(lowest_free);
    struct rlimit limit;
    assert_int_equal(getrlimit(RLIMIT_NOFILE, &limit), 0);
    limit.rlim_cur = (rlim_t)lowest_free + (rlim_t)more;
    assert_int_equal(setrlimit(RLIMIT_NOFILE, &limit), 0);
}

static void open_at_the_limit(void *process) {
    const struct perf_set_opts *opts = EACH_THREAD_OF(process, 0);
    const int needed = assert_ok(perf_set_dry_run(events, opts, &failure));
    const int before = count_fds();
    struct perf_set *set = open_set(events, opts);
    assert_int_equal(count_fds() - before, needed);
    close_set(set);
    limit_fds(needed - 1);
    assert_refused(try_open(events, opts), FD_LIMIT);
    assert_says(text("%d descriptors", needed));
    limit_fds(needed + 8);
    assert_ok(try_open(events, opts));
}

TEST(a_dry_run_gives_the_descriptors_that_an_open_needs) {
    require(NEEDS_COUNTING);
    struct target *process = spawn_process(NULL);
    spawn_thread(spawn_thread(process));
    run_in_child(open_at_the_limit, process);
}

static void outgrow_the_limit(void *unused) {
    (void)unused;
    struct target *process = spawn_process(NULL);
    struct perf_set *set = open_started(events, EACH_THREAD_OF(process, 0));
    limit_fds(EVENTS - 2);
    struct target *later = spawn_counted(set, process);
    run_on(later, touch_pages, FEW_PAGES);
    read_threads(set);
    assert_int_equal(row_of(1, LEADER).state, PERF_SET_STATE_NOT_COUNTED);
    assert_true(row_of(1, LEADER).flags & PARTIAL);
    limit_fds(100);
    end_target(later);
    read_threads(set);
    assert_faults(exact_total(set, LEADER), FEW_PAGES);
    if (must_report_exits()) {
        assert_thread(later, FEW_PAGES, ENDED);
    }
}

TEST(a_thread_that_gets_no_descriptors_is_partial_and_the_total_is_not) {
    require(NEEDS_COUNTING);
    run_in_child(outgrow_the_limit, NULL);
}

static void rename_often(long times) {
    for (long i = 0; i < times; i++) {
        take_name(i % 2);
    }
}

static struct target *flooder;
static struct target *missed;

static int read_nothing(void *set) {
    return perf_set_reset(set, &failure);
}

/* The reset holds the set's lock meanwhile, so that nothing drains the records. */
static int flood_once(const struct seccomp_data *call, void *unused) {
    (void)unused;
    if (call->nr == SYS_read && !missed) {
        run_on(flooder, rename_often, 8000);
        missed = spawn_thread(flooder);
    }
    return 0;
}

TEST(after_lost_records_the_threads_are_listed_again) {
    flooder = spawn_process(NULL);
    run_on(flooder, pin_to_cpu, usable_cpu(0));
    struct perf_set *set = open_started(events, EACH_THREAD_OF(flooder, 0));
    assert_int_equal(intercept(read_nothing, flood_once, set), 0);
    run_on(missed, touch_pages, FEW_PAGES);
    assert_int_equal(read_threads(set), 2);
    assert_thread(missed, FEW_PAGES, 0);
    assert_string_equal(threads[0].name, "fifteen-letters");
}

TEST(other_scopes_cpus_and_sampling_are_refused) {
    const uint32_t flags = PERF_SET_PER_THREAD;
    require(NEEDS_COUNTING);
    assert_refused(try_open(events, THREAD(.flags = flags)), INVALID_ARGUMENT);
    assert_refused(try_open(events, SYSTEM(.flags = flags)), INVALID_ARGUMENT);
    assert_refused(try_open(events, PROCESS(.flags = flags, .cpus = "0")), INVALID_ARGUMENT);
    assert_refused(try_open(events, PROCESS(.flags = flags | PERF_SET_PER_CPU)), INVALID_ARGUMENT);
    const struct perf_set_opts *sampling = PROCESS(.flags = flags, .sample_period = 1000000);
    assert_refused(try_open(events, sampling), INVALID_ARGUMENT);
    assert_says("cannot sample");
    assert_refused(perf_set_dry_run(events, sampling, &failure), INVALID_ARGUMENT);
    struct perf_set *plain = open_set(events, PROCESS());
    assert_refused(perf_set_read_per_thread(plain, INTO(threads), INTO(rows), &failure),
                   INVALID_ARGUMENT);
    assert_says("PERF_SET_PER_THREAD");
}

TEST(a_delta_that_does_not_fit_does_not_end_the_interval) {
    struct target *process = spawn_process(NULL);
    struct target *thread = spawn_thread(process);
    struct perf_set *set = open_started(events, EACH_THREAD_OF(process, 0));
    run_on(thread, touch_pages, FEW_PAGES);
    end_target(thread);
    assert_refused(
        perf_set_delta_per_thread(set, threads, 1, sizeof threads[0], INTO(rows), &failure),
        CAPACITY);
    assert_refused(
        perf_set_delta_per_thread(set, INTO(threads), rows, EVENTS, sizeof rows[0], &failure),
        CAPACITY);
    read_deltas(set);
    assert_thread(thread, FEW_PAGES, ENDED);
}

static void use_and_close(void *set) {
    assert_refused(perf_set_read_per_thread(set, INTO(threads), INTO(rows), &failure), FORKED);
    perf_set_close(set);
}

TEST(a_forked_child_can_only_close_the_set) {
    struct target *thread = spawn_thread(NULL);
    struct perf_set *set =
        open_started(events, PROCESS(.flags = PERF_SET_PER_THREAD | PERF_SET_CHILDREN));
    run_in_child(use_and_close, set);
    read_deltas(set);
    run_on(thread, touch_pages, FEW_PAGES);
    read_deltas(set);
    assert_thread(thread, FEW_PAGES, 0);
}
