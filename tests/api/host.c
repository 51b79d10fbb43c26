/* SPDX-License-Identifier: MIT */
/* Being a good guest in the caller's process: threads, forks, signals and limits. */
#include "support/support.h"

#include <glob.h>
#include <sys/resource.h>

TEST(the_version_is_the_projects) {
    assert_string_equal(perfattach_version(), EXPECTED_VERSION);
}

static struct perf_set *shared_set;
static atomic_bool callers_end;

static void *read_rising_totals(void *unused) {
    struct perf_set_count last = {0};
    while (!callers_end) {
        struct perf_set_count rows[2];
        must(perf_set_group_read(shared_set, 0, INTO(rows), NULL) == 2);
        must(rows[1].raw >= last.raw && rows[1].enabled_ns >= last.enabled_ns);
        last = rows[1];
        sched_yield();
    }
    return unused;
}

static void *sum_deltas(void *sum) {
    for (bool is_last = false; !is_last; sched_yield()) {
        is_last = callers_end;
        struct perf_set_count rows[2];
        must(perf_set_group_delta(shared_set, 0, INTO(rows), NULL) == 2);
        *(atomic_ulong *)sum += rows[1].raw;
    }
    return NULL;
}

static void *make_other_calls(void *program) {
    for (int i = 0; i < 20; i++) {
        struct perf_set_event events[2];
        must(perf_set_start(shared_set, NULL) == 0);
        must(perf_set_refresh(shared_set, NULL) == 0);
        must(perf_set_get_events(shared_set, INTO(events), NULL) == 2);
        if (program) {
            must(perf_set_attach_bpf(shared_set, bpf_program__fd(program), NULL, NULL) == 0);
            must(perf_set_detach_bpf(shared_set, 0, NULL) == 0);
        }
        touch_pages(100);
        must(perf_set_stop(shared_set, NULL) == 0);
    }
    return NULL;
}

static void assert_survives_concurrent_calls(const struct perf_set_opts *opts, void *program) {
    shared_set = open_set("{cpu-clock,page-faults}", opts);
    callers_end = false;
    atomic_ulong sum = 0;
    void *(*const readers[])(void *) = {read_rising_totals, sum_deltas, sum_deltas};
    pthread_t threads[LENGTH(readers) + 1];
    for (size_t i = 0; i < LENGTH(readers); i++) {
        must(pthread_create(&threads[i], NULL, readers[i], &sum) == 0);
    }
    must(pthread_create(&threads[LENGTH(readers)], NULL, make_other_calls, NULL) == 0);
    make_other_calls(program);
    pthread_join(threads[LENGTH(readers)], NULL);
    callers_end = true;
    for (size_t i = 0; i < LENGTH(readers); i++) {
        pthread_join(threads[i], NULL);
    }
    assert_true(sum > 0);
    assert_int_equal(sum, exact_total(shared_set, 1));
}

TEST(concurrent_deltas_add_up_and_totals_never_fall) {
    assert_survives_concurrent_calls(THREAD(), NULL);
}

TEST(attach_and_detach_may_reopen_events_under_concurrent_reads) {
    assert_survives_concurrent_calls(PROCESS(.sample_hz = 49, .flags = CHILDREN_IF_NEEDED),
                                     load_programs(0)->progs.on_sample);
}

/* The /proc folder of the one thread that the library has named, or NULL. */
static const char *find_watcher(void) {
    glob_t threads;
    assert_int_equal(glob("/proc/self/task/*", 0, NULL, &threads), 0);
    const char *found = NULL;
    for (size_t i = 0; i < threads.gl_pathc; i++) {
        if (strncmp(read_file(text("%s/comm", threads.gl_pathv[i])), "perfattach", 10) == 0) {
            found = text("%s", threads.gl_pathv[i]);
        }
    }
    globfree(&threads);
    return found;
}

TEST(a_set_runs_no_thread_unless_asked) {
    const int before = count_threads();
    total_of(open_started("faults", PROCESS()), 0);
    assert_int_equal(count_threads(), before);
}

TEST(the_watcher_is_named_blocks_all_signals_and_ends_at_close) {
    struct perf_set *set = open_started("cpu-clock", SYSTEM(.flags = PERF_SET_WATCH_CPUS));
    wait_until(find_watcher());
    const char *mask = strstr(read_file(text("%s/status", find_watcher())), "SigBlk:");
    const uint64_t blocked = strtoull(mask + strlen("SigBlk:"), NULL, 16);
    for (int number = 1; number <= SIGRTMAX; number++) {
        const bool is_the_c_librarys = number > SIGSYS && number < SIGRTMIN;
        if (number != SIGKILL && number != SIGSTOP && !is_the_c_librarys) {
            assert_true(blocked >> (number - 1) & 1);
        }
    }
    close_set(set);
    wait_until(!find_watcher());
}

struct process_state {
    sigset_t blocked;
    cpu_set_t affinity;
    struct rlimit fds;
    struct rlimit locked_memory;
    void (*handlers[32])(int);
    libbpf_print_fn_t print;
};

static void note_state(struct process_state *noted) {
    memset(noted, 0, sizeof *noted);
    pthread_sigmask(SIG_SETMASK, NULL, &noted->blocked);
    sched_getaffinity(0, sizeof noted->affinity, &noted->affinity);
    getrlimit(RLIMIT_NOFILE, &noted->fds);
    getrlimit(RLIMIT_MEMLOCK, &noted->locked_memory);
    for (int number = 1; number < (int)LENGTH(noted->handlers); number++) {
        struct sigaction action = {0};
        sigaction(number, NULL, &action);
        noted->handlers[number] = action.sa_handler;
    }
    noted->print = libbpf_set_print(NULL);
    libbpf_set_print(noted->print);
}

TEST(signals_limits_affinity_and_libbpfs_callback_are_left_alone) {
    struct firings *programs = load_programs(0);
    pin_to_cpu(usable_cpu(0));
    struct process_state before;
    struct process_state after;
    note_state(&before);
    struct perf_set *set =
        open_started("cpu-clock", SYSTEM(.flags = PERF_SET_WATCH_CPUS, .sample_hz = 49));
    attach(set, programs->progs.on_sample);
    total_of(set, 0);
    note_state(&after);
    assert_memory_equal(&before, &after, sizeof before);
}

static int count_fds_that_survive_exec(void) {
    int count = 0;
    for (int fd = 0; fd < 4096; fd++) {
        count += fcntl(fd, F_GETFD) == 0;
    }
    return count;
}

TEST(every_descriptor_is_close_on_exec) {
    struct firings *programs = load_programs(0);
    const int before = count_fds_that_survive_exec();
    struct perf_set *set = open_set("cpu-clock", SYSTEM(.sample_hz = 49));
    attach(set, programs->progs.on_sample);
    assert_ok(perf_set_fill_map(set, 0, bpf_map__fd(programs->maps.counters), &failure));
    open_set("faults", PROCESS());
    open_set("faults", CGROUP(.cgroup = make_cgroup(NULL)));
    assert_int_equal(count_fds_that_survive_exec(), before);
}

static void call_in_child(void *set) {
    struct perf_set_count rows[1];
    struct perf_set_info info;
    assert_refused(perf_set_start(set, &failure), FORKED);
    assert_refused(perf_set_stop(set, &failure), FORKED);
    assert_refused(perf_set_reset(set, &failure), FORKED);
    assert_refused(perf_set_refresh(set, &failure), FORKED);
    assert_refused(perf_set_group_read(set, 0, INTO(rows), &failure), FORKED);
    assert_refused(perf_set_get_info(set, &info, sizeof info, &failure), FORKED);
    assert_refused(perf_set_detach_bpf(set, 0, &failure), FORKED);

    struct perf_set *own = open_set("faults", THREAD());
    count_pages(own, PAGES);
    assert_faults(exact_total(own, 0), PAGES);
}

TEST(a_forked_child_cannot_use_its_parents_set_but_can_open_its_own) {
    run_in_child(call_in_child, open_started("faults", THREAD()));
}

static int fds_without_set;

static void close_in_child(void *set) {
    perf_set_close(set);
    assert_int_equal(count_fds(), fds_without_set);
}

TEST(close_in_a_forked_child_leaves_the_parents_set_running) {
    struct firings *programs = load_programs(getpid());
    fds_without_set = count_fds();
    struct perf_set *set =
        open_started("faults", SYSTEM(.flags = PERF_SET_WATCH_CPUS, .sample_period = 1));
    attach(set, programs->progs.on_sample);
    assert_ok(perf_set_fill_map(set, 0, bpf_map__fd(programs->maps.counters), &failure));
    run_in_child(close_in_child, set);
    take_firings(programs);
    touch_pages(PAGES);
    assert_faults(take_firings(programs), PAGES);
    assert_true(read_through_map(programs) >= 0);
}
