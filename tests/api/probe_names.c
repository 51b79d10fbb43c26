/* SPDX-License-Identifier: MIT */
/* Probes as people name them: libraries, indirect functions, patterns, USDT probes and filters. */
#include "fixtures/usdt.h"
#include "support/profiles.h"
#include "support/streams.h"

#include <dlfcn.h>
#include <sched.h>

static uint64_t hits_in(struct target *target, const char *event, uint32_t scope,
                        void (*work)(long)) {
    require(NEEDS_UPROBES);
    struct perf_set *set = open_started(event, SET_OPTS(.scope = scope, .pid = id_of(target)));
    run_on(target, work, CALLS);
    const uint64_t hits = exact_total(set, 0);
    close_set(set);
    return hits;
}

static void call_through_libc(long calls) {
    for (long i = 0; i < calls; i++) {
        getppid();
    }
}

TEST(a_library_is_found_by_its_name) {
    struct target *process = spawn_process(NULL);
    assert_int_equal(
        hits_in(process, "uprobe:libc:getppid", PERF_SET_SCOPE_THREAD, call_through_libc), CALLS);
    assert_int_equal(
        hits_in(process, "uretprobe:libc:getppid", PERF_SET_SCOPE_PROCESS, call_through_libc),
        CALLS);
    assert_refused(try_open("uprobe:libnowhere:f", THREAD()), UNKNOWN_EVENT);
    assert_says("no library or program");
}

#ifdef __GLIBC__
static void call_strlen(long calls) {
    size_t (*const volatile function)(const char *) =
        dlsym(dlopen("libc.so.6", RTLD_NOW | RTLD_NOLOAD), "strlen");
    for (long i = 0; i < 100 * calls; i++) {
        function("text");
    }
}

TEST(an_indirect_function_is_probed_where_its_code_is) {
    require(NEEDS_UPROBES);
    struct target *process = spawn_process(NULL);
    const struct perf_set_opts *opts[] = {
        THREAD(.pid = id_of(process)), THREAD(.pid = id_of(process), .program = own_executable())};
    /* The first reads what the process has chosen, and the second must allow for any choice. */
    for (size_t i = 0; i < LENGTH(opts); i++) {
        struct perf_set *set = open_started("uprobe:libc:strlen", opts[i]);
        run_on(process, call_strlen, 2);
        assert_in_range(exact_total(set, 0), 200, 240);
        close_set(set);
    }
}
#endif

TEST(a_path_is_resolved_in_the_root_of_its_target) {
    require(NEEDS_UPROBES);
    const char *path = copy_file(TWIN, text("%s/program", make_scratch_folder()));
    const char *cgroup = make_cgroup(NULL);
    /* A cgroup's probe traps every process that runs the file, and other tests sample there. */
    const char *copy = copy_file(WORKER, text("%s/copy", make_scratch_folder()));
    struct worker *worker = start_contained(path, CLONE_NEWNS, copy);
    move_to_cgroup(cgroup, worker->pid);
    const char *probe = text("uprobe:%s:touch_first", path);
    struct perf_set *sets[] = {
        open_started(probe, THREAD(.pid = worker->pid)),
        open_started(probe, CGROUP(.cgroup = cgroup)),
        open_started("uprobe:program:touch_first", THREAD(.pid = worker->pid))};
    ask(worker, "touch 7");
    for (size_t i = 0; i < LENGTH(sets); i++) {
        assert_int_equal(exact_total(sets[i], 0), 7);
        assert_string_equal(event_of(sets[i], 0).file, path);
    }
}

TEST(a_pattern_gives_an_event_for_each_function) {
    require(NEEDS_UPROBES);
    struct perf_set *set =
        open_started(text("uprobe:%s:*probed_f[u]nction", own_executable()), THREAD());
    call_probed_function(CALLS);
    let_time_pass();
    assert_int_equal(info_of(set).events, 2);
    assert_string_equal(event_of(set, 1).name, text("uprobe:%s:probed_function", own_executable()));
    assert_int_equal(exact_total(set, 0), 1);
    assert_int_equal(exact_total(set, 1), CALLS);
    assert_refused(try_open("uprobe:libc:*", THREAD()), LIMIT);
}

TEST(a_pattern_of_kernel_functions_does_too) {
    require(NEEDS_KPROBES);
    struct perf_set *set = open_started("kprobe:__*64_sys_getppi?", THREAD());
    call_getppid(CALLS);
    let_time_pass();
    assert_int_equal(exact_total(set, info_of(set).events - 1), CALLS);
}

__attribute__((section(".probes"), used,
               visibility("hidden"))) volatile unsigned short twice_semaphore;
static volatile int16_t small_global = -300;

__attribute__((noinline)) static void hit_first_site(int8_t tiny, uint64_t large) {
    USDT("twice", "twice_semaphore", "-1@%0 8@%1 -4@%2", "r"(tiny), "r"(large), "n"(-5));
}

__attribute__((noinline)) static void hit_second_site(void) {
    const volatile double real = 1.5;
#ifdef __x86_64__
    USDT("twice", "twice_semaphore", "-2@%0 8f@%1", "m"(small_global), "m"(real));
#else
    USDT("twice", "twice_semaphore", "-2@%0 8f@%1", "r"(small_global), "m"(real));
#endif
}

static void hit_if_traced(long calls) {
    for (long i = 0; i < calls && twice_semaphore; i++) {
        hit_first_site(-2, UINT64_MAX - i);
        hit_second_site();
    }
}

static void assert_untraced(long unused) {
    must(twice_semaphore == unused);
}

static const char *usdt(void) {
    require(NEEDS_UPROBES);
    return text("usdt:%s:tests:twice", own_executable());
}

TEST(a_usdt_probe_counts_every_site_and_holds_its_semaphore_while_open) {
    struct target *process = spawn_process(NULL);
    assert_int_equal(hits_in(process, usdt(), PERF_SET_SCOPE_THREAD, hit_if_traced), 2 * CALLS);
    assert_int_equal(hits_in(process, usdt(), PERF_SET_SCOPE_PROCESS, hit_if_traced), 2 * CALLS);
    run_on(process, assert_untraced, 0);
    assert_refused(try_open(text("usdt:%s:tests:twise", own_executable()), THREAD()),
                   UNKNOWN_EVENT);
    assert_says("tests:twice");
}

TEST(each_site_of_a_usdt_probe_has_its_own_arguments) {
    require(NEEDS_TRACEPOINTS);
    struct stream *stream = start_stream(usdt(), THREAD(), NULL);
    hit_if_traced(1);
    assert_int_equal(drain(stream), 2);
    const struct perfattach_record *first = &stream->records[0];
    const struct perfattach_record *second = &stream->records[1];
    assert_int_equal(field_of(stream, first, "arg0").number, -2);
    assert_int_equal(field_of(stream, first, "arg1").number, UINT64_MAX);
    assert_int_equal(field_of(stream, first, "arg1").kind, PERFATTACH_VALUE_UNSIGNED);
    assert_int_equal(field_of(stream, first, "arg2").number, -5);
    assert_int_equal(field_of(stream, second, "arg0").number, -300);
    assert_true(field_of(stream, second, "arg1").real == 1.5);
    assert_int_equal(field_of(stream, second, "arg2").kind, PERFATTACH_VALUE_NONE);
}

TEST(a_filter_on_an_argument_whose_type_varies_is_refused) {
    require(NEEDS_TRACEPOINTS);
    assert_refused(try_open(usdt(), THREAD(.filter = "(arg0<0)")), NOT_HONOURED);
    assert_says("arg0");
}

TEST(a_file_lists_what_can_be_opened) {
    struct perfattach_catalog *catalog = NULL;
    struct perfattach_catalog_entry entries[1];
    const struct perfattach_catalog_opts opts = {.size = sizeof opts,
                                                 .kinds = PERFATTACH_EVENT_USDT};
    assert_int_equal(
        assert_ok(perfattach_catalog_open_file(own_executable(), &opts, &catalog, &failure)), 1);
    assert_ok(perfattach_catalog_get_entries(catalog, INTO(entries), &failure));
    const char *listed = text("%s; %s", entries[0].name, entries[0].description);
    perfattach_catalog_close(catalog);
    assert_non_null(
        strstr(listed, text("usdt:%s:tests:twice; 2 sites, with a semaphore", own_executable())));
    assert_refused(perfattach_catalog_open_file("/proc/version", NULL, &catalog, &failure),
                   INVALID_ARGUMENT);
}

static void close_bad_descriptors(long calls) {
    for (long i = 0; i < calls; i++) {
        close(i % 4 == 0 ? 70001 : 70002);
    }
}

TEST(a_filter_holds_in_later_threads_and_after_a_reopening) {
    require(NEEDS_TRACEPOINTS);
    struct target *process = spawn_process(NULL);
    struct perf_set *set =
        open_set("syscalls:sys_enter_close/filter='fd != 70001'/,syscalls:sys_enter_close,faults",
                 PROCESS(.pid = id_of(process), .flags = PERF_SET_CHILDREN | PERF_SET_START_ON_EXEC,
                         .filter = "fd > 70000"));
    start(set);
    run_on(spawn_thread(process), close_bad_descriptors, CALLS);
    assert_int_equal(total_of(set, 0).value, CALLS * 3 / 4);
    assert_int_equal(total_of(set, 1).value, CALLS);
}

TEST(a_filter_that_would_not_hold_is_refused) {
    require(NEEDS_TRACEPOINTS);
    assert_refused(try_open("syscalls:sys_enter_close",
                            THREAD(.filter = "nothing == 1", .flags = PERF_SET_BEST_EFFORT)),
                   SYNTAX);
    assert_says("nothing == 1");
    assert_refused(try_open("faults", THREAD(.filter = "fd == 1")), INVALID_ARGUMENT);
    assert_refused(try_attach(open_set(GETPPID_TRACEPOINT, SYSTEM(.filter = "common_pid == 1")),
                              load_programs(0)->progs.on_tracepoint, NULL),
                   NOT_HONOURED);
}

static void spin_in_user_mode(long milliseconds) {
    for (const double began = seconds_now();
         (seconds_now() - began) * 1000 < (double)milliseconds;) {
        for (volatile int i = 0; i < 100000; i++) {
        }
    }
}

TEST(the_tool_events_count_only_while_the_set_runs) {
    struct target *process = spawn_process(NULL);
    struct perf_set *set =
        open_set("duration_time,user_time,system_time,task-clock", THREAD(.pid = id_of(process)));
    run_on(process, spin_in_user_mode, 100);
    const double before = seconds_now();
    start(set);
    wait_until((run_on(process, spin_in_user_mode, 50), exact_total(set, 3) > 300000000));
    stop(set);
    const uint64_t elapsed = (uint64_t)((seconds_now() - before) * 1e9);
    run_on(process, spin_in_user_mode, 100);
    assert_in_range(exact_total(set, 0), exact_total(set, 3), elapsed);
    assert_in_range(exact_total(set, 1) + exact_total(set, 2), 100000000, elapsed + 20000000);
    assert_true(exact_total(set, 1) > exact_total(set, 2));
}
