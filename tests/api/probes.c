/* SPDX-License-Identifier: MIT */
/* Breakpoints, uprobes and kprobes. */
#include "support/support.h"

#include <link.h>
#include <sys/wait.h>

#ifdef __aarch64__
#define GETPPID_FUNCTION "__arm64_sys_getppid"
#else
#define GETPPID_FUNCTION "__x64_sys_getppid"
#endif

static uint64_t count_hits(const char *event, void (*work)(long)) {
    struct perf_set *set = open_set(event, THREAD());
    work(CALLS);
    start(set);
    work(CALLS);
    let_time_pass();
    stop(set);
    const uint64_t hits = exact_total(set, 0);
    close_set(set);
    return hits;
}

static const char *watchpoint(const char *rest) {
    require(NEEDS_BREAKPOINTS);
    return text("mem:%p%s", (const void *)&watched_word, rest);
}

TEST(a_write_breakpoint_counts_only_writes) {
    assert_int_equal(count_hits(watchpoint("/8:w"), write_watched_word), CALLS);
    assert_int_equal(count_hits(watchpoint("/8:w"), read_watched_word), 0);
}

TEST(a_breakpoint_counts_reads_and_writes_by_default) {
    assert_int_equal(count_hits(watchpoint(""), write_watched_word), CALLS);
    assert_int_equal(count_hits(watchpoint(""), read_watched_word), CALLS);
}

TEST(an_execute_breakpoint_counts_calls) {
    require(NEEDS_BREAKPOINTS);
    const char *event = text("mem:%#jx:x", (uintmax_t)(uintptr_t)probed_function);
    assert_int_equal(count_hits(event, call_probed_function), CALLS);
}

TEST(more_breakpoints_than_the_cpu_has_are_refused) {
    const char *events = repeated(watchpoint(":w"), 17);
    assert_refused(try_open(events, THREAD()), BUSY);
    assert_says("breakpoint");
}

static const char *user_probe(const char *kind, const char *place) {
    require(NEEDS_UPROBES);
    return text("%s:%s:%s", kind, own_executable(), place);
}

static const char *uprobe(void) {
    return user_probe("uprobe", "probed_function");
}

TEST(uprobes_count_entries_and_returns) {
    assert_int_equal(count_hits(uprobe(), call_probed_function), CALLS);
    assert_int_equal(count_hits(user_probe("uretprobe", "probed_function"), call_probed_function),
                     CALLS);
}

static int find_file_offset(struct dl_phdr_info *object, size_t size, void *offset) {
    (void)size;
    const uintptr_t address = (uintptr_t)probed_function - object->dlpi_addr;
    for (int i = 0; i < object->dlpi_phnum; i++) {
        const ElfW(Phdr) *segment = &object->dlpi_phdr[i];
        if (segment->p_type == PT_LOAD && address - segment->p_vaddr < segment->p_filesz) {
            *(size_t *)offset = address - segment->p_vaddr + segment->p_offset;
            return 1;
        }
    }
    return 0;
}

TEST(a_uprobe_takes_a_file_offset_or_an_offset_into_a_function) {
    size_t offset = 0;
    assert_true(dl_iterate_phdr(find_file_offset, &offset));
    const char *places[] = {text("%#zx", offset), "probed_function+0"};
    for (size_t i = 0; i < LENGTH(places); i++) {
        assert_int_equal(count_hits(user_probe("uprobe", places[i]), call_probed_function), CALLS);
    }
}

TEST(a_probe_leaves_nothing_in_tracefs) {
    require(NEEDS_TRACEPOINTS);
    open_started(uprobe(), THREAD());
    assert_null(strstr(read_file(TRACEFS_PATH "/uprobe_events"), own_executable()));
}

/* The targets abort if fork or pthread_create fails. */
static void assert_counts_every_thread(const char *probe, void (*work)(long), uint32_t flags) {
    struct target *process = spawn_process(NULL);
    struct target *present = spawn_thread(process);
    struct perf_set *set =
        open_started(text("%s,page-faults", probe), PROCESS(.pid = id_of(process), .flags = flags));
    struct target *child = spawn_process(process);
    struct target *later = spawn_thread(present);
    run_on(process, work, CALLS);
    run_on(present, work, CALLS);
    run_on(later, work, CALLS);
    run_on(child, work, CALLS);
    /* Linux 5.10 counts the child in any case, and says so. */
    const bool is_mixed = flags != PERF_SET_CHILDREN && !machine_has(NEEDS_LINUX_5_15);
    assert_int_equal(exact_total(set, 0), (flags || is_mixed ? 4 : 3) * CALLS);
    assert_int_equal(flags_of(set, 0),
                     is_mixed ? PERF_SET_COUNT_MIXED | PERF_SET_COUNT_PARTIAL : 0);
    close_set(set);
    assert_null(strstr(read_file(TRACEFS_PATH "/dynamic_events"), text("_%d ", getpid())));
}

TEST(a_uprobe_in_a_process_counts_later_threads) {
    assert_counts_every_thread(uprobe(), call_probed_function, 0);
    assert_counts_every_thread(uprobe(), call_probed_function, PERF_SET_CHILDREN);
}

static void assert_program_follows_the_set(const char *probe, void (*work)(long)) {
    struct firings *programs = load_programs(getpid());
    struct perf_set *set = open_set(probe, SYSTEM());
    assert_ok(try_attach(set, programs->progs.on_probe, ATTACH(.cookie = COOKIE(42))));
    work(CALLS);
    start(set);
    for (int i = 0; i < usable_cpu_count(); i++) {
        pin_to_cpu(usable_cpu(i));
        work(CALLS);
        assert_int_equal(take_firings(programs), CALLS);
    }
    assert_int_equal(programs->bss->last_cookie, COOKIE(42));
    spawn_process(NULL);
    stop(set);
    work(CALLS);
    start(set);
    spawn_process(NULL);
    close_set(set);
    work(CALLS);
    assert_int_equal(take_firings(programs), 0);
}

TEST(a_uprobe_program_runs_once_per_hit_while_the_set_runs) {
    assert_program_follows_the_set(uprobe(), call_probed_function);
}

TEST(a_uprobe_program_in_a_process_runs_for_all_its_threads_and_no_others) {
    struct firings *programs = load_programs(0);
    struct target *process = spawn_process(NULL);
    struct target *present = spawn_thread(process);
    attach(open_started(uprobe(), PROCESS(.pid = id_of(process))), programs->progs.on_probe);
    run_on(process, call_probed_function, CALLS);
    run_on(present, call_probed_function, CALLS);
    run_on(spawn_thread(process), call_probed_function, CALLS);
    call_probed_function(CALLS);
    assert_int_equal(take_firings(programs), 3 * CALLS);
}

TEST(a_uprobe_program_cannot_be_kept_to_one_thread) {
    struct firings *programs = load_programs(0);
    assert_refused(try_attach(open_set(uprobe(), THREAD()), programs->progs.on_probe, NULL),
                   NOT_HONOURED);
}

static const char *kprobe(void) {
    require(NEEDS_KPROBES);
    return "kprobe:" GETPPID_FUNCTION;
}

TEST(kprobes_count_entries_and_returns) {
    assert_int_equal(count_hits(kprobe(), call_getppid), CALLS);
    assert_int_equal(count_hits(text("%s+0", kprobe()), call_getppid), CALLS);
    assert_int_equal(count_hits("kretprobe:" GETPPID_FUNCTION, call_getppid), CALLS);
}

TEST(a_kprobe_in_user_mode_is_refused) {
    assert_refused(try_open(text("%s:u", kprobe()), THREAD()), KERNEL_ONLY);
}

TEST(a_kprobe_in_a_process_counts_later_threads) {
    assert_counts_every_thread(kprobe(), call_getppid, 0);
}

TEST(a_kprobe_program_runs_once_per_hit_while_the_set_runs) {
    assert_program_follows_the_set(kprobe(), call_getppid);
}

TEST(a_kprobe_program_cannot_be_kept_to_one_process) {
    struct firings *programs = load_programs(0);
    assert_refused(try_attach(open_set(kprobe(), PROCESS()), programs->progs.on_probe, NULL),
                   NOT_HONOURED);
}

static void *call_in_thread(void *unused) {
    call_probed_function(CALLS);
    return unused;
}

/* On one CPU the kernel swaps the events of a task and its heir, which then exits with them. */
static void make_heirs_in_turn(long are_processes) {
    pin_to_cpu(usable_cpu(0));
    for (int i = 0; i < 10; i++) {
        pthread_t thread;
        if (!are_processes) {
            must(pthread_create(&thread, NULL, call_in_thread, NULL) == 0);
            pthread_join(thread, NULL);
        } else if (fork() == 0) {
            call_probed_function(CALLS);
            _exit(0);
        } else {
            must(wait(NULL) > 0);
        }
        call_probed_function(CALLS);
    }
}

TEST(a_uprobe_stays_in_place_when_heirs_exit) {
    struct perf_set *own = open_started(uprobe(), PROCESS());
    make_heirs_in_turn(false);
    assert_int_equal(exact_total(own, 0), 20 * CALLS);
    close_set(own);

    struct target *process = spawn_process(NULL);
    struct perf_set *family =
        open_started(uprobe(), PROCESS(.pid = id_of(process), .flags = PERF_SET_CHILDREN));
    run_on(spawn_process(process), make_heirs_in_turn, true);
    assert_int_equal(exact_total(family, 0), 20 * CALLS);
}
