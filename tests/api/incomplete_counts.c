/* SPDX-License-Identifier: MIT */
/* Where the kernel stops counting and says nothing, the count is whole or is flagged. */
#include "support/meters.h"
#include "support/profiles.h"

#include <sys/stat.h>
#include <sys/wait.h>

enum { CUT_OFF = PERF_SET_COUNT_CUT_OFF | PERF_SET_COUNT_PARTIAL };

static const mode_t undumpable_modes[] = {S_ISUID | 0755, S_ISGID | 0755, 0711};

static const char *copy_of_self(mode_t mode) {
    require(NEEDS_SETUID);
    const char *path = copy_file("/proc/self/exe", text("%s/program", make_scratch_folder()));
    assert_return_code(chmod(path, mode), errno);
    return path;
}

static struct target *spawn_as_nobody(void) {
    struct target *process = spawn_process(NULL);
    run_on(process, become_user, NOBODY);
    return process;
}

TEST(a_count_that_an_exec_ends_is_cut_off) {
    for (size_t i = 0; i < LENGTH(undumpable_modes); i++) {
        const char *program = copy_of_self(undumpable_modes[i]);
        struct target *process = spawn_as_nobody();
        struct perf_set *set =
            open_started("{task-clock,page-faults}", PROCESS(.pid = id_of(process)));
        run_on(process, touch_pages, PAGES);
        exec_on(process, program);
        run_on(process, touch_pages, PAGES);
        assert_int_equal(flags_of(set, 1), CUT_OFF);
        assert_faults(total_of(set, 1).value, PAGES);
        assert_int_equal(explain(set, 1), PERFATTACH_REASON_CUT_OFF);
        assert_says("setuid");
    }
}

TEST(the_cut_shows_even_if_the_process_is_gone_by_the_first_read) {
    const char *program = copy_of_self(0711);
    struct target *process = spawn_as_nobody();
    struct perf_set *set = open_started("page-faults", THREAD(.pid = id_of(process)));
    exec_on(process, program);
    end_target(process);
    stop(set);
    assert_int_equal(flags_of(set, 0), CUT_OFF | PERF_SET_COUNT_ENDED);
}

static uint32_t flags_after_a_grandchild_runs(mode_t mode) {
    const char *program = copy_of_self(mode);
    struct target *process = spawn_as_nobody();
    struct perf_set *set =
        open_started("page-faults", PROCESS(.pid = id_of(process), .flags = PERF_SET_CHILDREN));
    exec_on(spawn_process(spawn_process(process)), program);
    return flags_of(set, 0);
}

TEST(an_exec_in_a_descendant_cuts_the_count_off_too) {
    assert_int_equal(flags_after_a_grandchild_runs(0755), 0);
    for (size_t i = 0; i < LENGTH(undumpable_modes); i++) {
        assert_int_equal(flags_after_a_grandchild_runs(undumpable_modes[i]), CUT_OFF);
    }
}

TEST(an_exec_after_a_stop_spoils_only_what_is_counted_later) {
    const char *program = copy_of_self(0711);
    struct target *process = spawn_as_nobody();
    struct perf_set *set =
        open_started("page-faults", PROCESS(.pid = id_of(process), .flags = PERF_SET_CHILDREN));
    stop(set);
    exec_on(spawn_process(process), program);
    assert_int_equal(flags_of(set, 0), 0);
    start(set);
    assert_int_equal(flags_of(set, 0), CUT_OFF);
}

TEST(an_orphan_is_still_counted_after_an_attach_has_reopened_the_events) {
    struct firings *programs = load_programs(0);
    struct target *process = spawn_process(NULL);
    struct perf_set *set =
        open_started("page-faults", PROCESS(.pid = id_of(process), .flags = PERF_SET_CHILDREN,
                                            .sample_period = 1));
    struct target *child = spawn_process(process);
    struct target *orphan = spawn_process(child);
    kill(id_of(child), SIGKILL);
    wait_until(waitpid(id_of(orphan), NULL, WNOHANG) == 0);
    attach(set, programs->progs.on_sample);
    const uint64_t before = total_of(set, 0).raw;
    run_on(orphan, touch_pages, PAGES);
    assert_faults(total_of(set, 0).raw - before, PAGES);
    assert_faults(take_firings(programs), PAGES);
}

/* No other test counts it, as the program hides it from them too. */
#define GETSID_TRACEPOINT "syscalls:sys_enter_getsid"

static void call_getsid(long calls) {
    for (long i = 0; i < calls; i++) {
        syscall(SYS_getsid, 0);
    }
}

TEST(a_count_that_a_program_may_hide_hits_from_is_partial_until_that_is_gone) {
    require(NEEDS_TRACEPOINTS);
    struct firings *programs = load_programs(getpid());
    struct perf_set *carrier = open_started(GETSID_TRACEPOINT, SYSTEM());
    attach(carrier, programs->progs.hide_hits);
    struct perf_set *bystander = open_started(GETSID_TRACEPOINT, THREAD());
    call_getsid(CALLS);
    assert_int_equal(total_of(bystander, 0).raw, 0);
    assert_int_equal(flags_of(bystander, 0), PERF_SET_COUNT_PARTIAL);
    assert_int_equal(flags_of(carrier, 0), PERF_SET_COUNT_PARTIAL);
    assert_int_equal(explain(carrier, 0), PERFATTACH_REASON_GAP);
    assert_says("return 1");

    detach(carrier);
    attach(carrier, programs->progs.on_tracepoint);
    assert_ok(perf_set_refresh(bystander, &failure));
    assert_ok(perf_set_reset(bystander, &failure));
    call_getsid(CALLS);
    assert_int_equal(exact_total(bystander, 0), CALLS);
    assert_int_equal(flags_of(bystander, 0), 0);
}

TEST(so_is_one_whose_program_came_and_went_between_two_calls) {
    require(NEEDS_TRACEPOINTS);
    struct perf_set *bystander = open_started(GETSID_TRACEPOINT, THREAD());
    struct perf_set *other = open_started(GETPPID_TRACEPOINT, THREAD());
    struct perf_set *carrier = open_started(GETSID_TRACEPOINT, SYSTEM());
    attach(carrier, load_programs(getpid())->progs.hide_hits);
    call_getsid(CALLS);
    close_set(carrier);
    assert_int_equal(flags_of(bystander, 0), PERF_SET_COUNT_PARTIAL);
    assert_int_equal(flags_of(other, 0), 0);
}

TEST_EACH_METHOD(so_is_a_meters) {
    require(NEEDS_TRACEPOINTS);
    attach(open_started(GETSID_TRACEPOINT, SYSTEM()), load_programs(getpid())->progs.hide_hits);
    struct perfattach_meter *meter = start_meter(GETSID_TRACEPOINT, METER_OPTS(.method = method));
    wait_until(meter_total(meter, 0, 0).flags == PERF_SET_COUNT_PARTIAL);
    assert_int_equal(perfattach_meter_explain(meter, 0, &failure, NULL), 1);
    assert_says("return 1");
}

TEST(a_count_that_the_kernel_may_throttle_is_partial) {
    const uint64_t most_hz = read_number("/proc/sys/kernel/perf_event_max_sample_rate");
    struct target *process = spawn_process(NULL);
    struct perf_set *slow =
        open_started("cpu-clock", THREAD(.pid = id_of(process), .sample_hz = 9));
    struct perf_set *fast = open_started(
        "cpu-clock", THREAD(.pid = id_of(process), .sample_period = 1000000000 / most_hz));
    assert_int_equal(flags_of(slow, 0) & PERF_SET_COUNT_PARTIAL, 0);
    assert_int_equal(flags_of(fast, 0) & PERF_SET_COUNT_PARTIAL, PERF_SET_COUNT_PARTIAL);
    assert_int_equal(explain(fast, 0), PERFATTACH_REASON_GAP);
    assert_says("throttles");
}

TEST(so_is_that_of_a_tracepoint_whose_hits_count_for_many) {
    require(NEEDS_TRACEPOINTS);
    struct perf_set *set = open_started("sched:sched_stat_runtime", THREAD(.sample_period = 1000));
    assert_int_equal(flags_of(set, 0), PERF_SET_COUNT_PARTIAL);
}
