/* SPDX-License-Identifier: MIT */
/* In a wall-clock profile every thread's time is there, once, in its state and with its stack. */
#include "support/waits.h"

#include <pthread.h>
#include <sched.h>
#include <semaphore.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <time.h>

static void sleep_for(long milliseconds) {
    nanosleep(&(struct timespec){.tv_nsec = milliseconds * 1000000}, NULL);
}

/* A target has answered a moment before it is asleep again. */
static bool is_asleep(pid_t tid) {
    return strtol(read_file(text("/proc/%d/syscall", tid)), NULL, 10) == SYS_futex;
}

static void await_sleep(const struct target *target) {
    wait_until(is_asleep(id_of(target)));
}

static struct target *spawn_sleeper(struct target *(*spawn)(struct target *),
                                    struct target *parent) {
    struct target *target = spawn(parent);
    await_sleep(target);
    return target;
}

static void assert_adds_up(const struct profile *profile, const struct target *target) {
    assert_close(seconds_in(profile, ANY_STATE, .tid = id_of(target)), duration_of(profile), 1e-5);
}

static void assert_is_idle_wait(const struct stack *stack) {
    assert_int_equal(stack->is.state, BLOCKED);
    assert_int_equal(stack->is.flags, PERFATTACH_STACK_FLAG_IDLE_THREAD);
    assert_int_equal(stack->is.end, PERFATTACH_STACK_COMPLETE);
    /* Older kernels on x86-64 give an ordinary user no wait channel. */
    if (geteuid() == 0 || machine_has(NEEDS_LINUX_5_15)) {
        assert_true(stack->is.kernel_frames > 0 && strstr(stack->frames[0].function, "futex"));
    }
}

static void assert_slept_through(const struct profile *profile, const struct target *target) {
    const struct stack *stack = stack_in(profile, .tid = id_of(target), .through = "serve");
    assert_close((double)stack->is.weight / 1e9, duration_of(profile), 1e-5);
    assert_is_idle_wait(stack);
}

TEST_SOURCES(a_thread_that_never_wakes_is_in_each_take_with_its_part) {
    struct target *process = spawn_sleeper(spawn_process, NULL);
    struct target *thread = spawn_sleeper(spawn_thread, process);
    await_sleep(process);
    struct perfattach_profiler *profiler =
        start_profiler(PROFILER(OF_PROCESS(id_of(process)), WALL));
    for (int i = 0; i < 3; i++) {
        sleep_for(30);
        const struct profile *profile = take(profiler);
        assert_int_equal(profile->info.stacks, 2);
        assert_slept_through(profile, process);
        assert_slept_through(profile, thread);
        assert_int_equal(profile->info.flags & PERFATTACH_INFO_FLAG_POLLED,
                         tested_source == PERFATTACH_SOURCE_RING ? PERFATTACH_INFO_FLAG_POLLED : 0);
    }
    /* Its wait began before the takes, which have had their parts of it. */
    sleep_for(30);
    run_on(thread, spin, 5);
    const struct profile *profile = take(profiler);
    assert_adds_up(profile, thread);
    assert_int_equal(stack_in(profile, .tid = id_of(thread))->is.flags, 0);
}

TEST_SOURCES(time_while_it_is_stopped_is_left_out) {
    struct target *thread = spawn_sleeper(spawn_thread, NULL);
    struct perfattach_profiler *profiler = start_profiler(PROFILER(OF_THREAD(id_of(thread)), WALL));
    sleep_for(30);
    assert_ok(perfattach_profiler_stop(profiler, &failure));
    run_on(thread, spin, 30);
    await_sleep(thread);
    assert_ok(perfattach_profiler_start(profiler, &failure));
    sleep_for(30);
    assert_ok(perfattach_profiler_stop(profiler, &failure));
    sleep_for(30);
    const struct profile *profile = take(profiler);
    /* A stop of over a second closes the files, and the wait then has a stack for each run. */
    assert_in_range(profile->info.stacks, 1, 2);
    for (uint32_t i = 0; i < profile->info.stacks; i++) {
        assert_is_idle_wait(&profile->stacks[i]);
    }
    assert_close(seconds_in(profile, BLOCKED, .tid = id_of(thread), .through = "serve"),
                 duration_of(profile), 1e-5);
    assert_int_equal(take(profiler)->info.stacks, 0);
}

static volatile int naps; /* Counted after each call, so that none becomes a jump. */

__attribute__((noinline)) static void nap_long(long milliseconds) {
    sleep_for(milliseconds);
    naps++;
}

__attribute__((noinline)) static void nap_briefly(long times) {
    for (long i = 0; i < times; i++) {
        nanosleep(&(struct timespec){.tv_nsec = 500000}, NULL);
    }
    naps++;
}

TEST_SOURCES(waits_that_are_over_have_their_stacks) {
    struct target *thread = spawn_sleeper(spawn_thread, NULL);
    struct perfattach_profiler *profiler = start_profiler(PROFILER(OF_THREAD(id_of(thread)), WALL));
    run_on(thread, nap_briefly, 600);
    run_on(thread, nap_long, 400);
    const struct profile *profile = take(profiler);
    assert_adds_up(profile, thread);
    /* Under emulation a poll takes longer than such a nap. */
    if (tested_source == PERFATTACH_SOURCE_BPF || !machine_has(NEEDS_GUEST)) {
        assert_true(seconds_in(profile, BLOCKED, .through = "nap_briefly") > 0.1);
    }
    assert_true(seconds_in(profile, BLOCKED, .through = "nap_long") > 0.3);
    const struct stack *stack = stack_in(profile, .through = "nap_long");
    assert_true(stack->is.count == 1 && stack->is.end == PERFATTACH_STACK_COMPLETE);
    assert_non_null(strstr(stack->frames[0].function, "nanosleep"));
}

static void *spin_on_one_cpu(void *unused) {
    spin(150);
    return unused;
}

static void compete_for_a_cpu(long cpu) {
    pthread_t rival;
    pin_to_cpu(cpu);
    must(pthread_create(&rival, NULL, spin_on_one_cpu, NULL) == 0);
    for (int i = 0; i < 15; i++) {
        spin(10);
        sleep_for(1);
    }
    must(pthread_join(rival, NULL) == 0);
}

static void assert_agrees_with_schedstat(struct target *target, void (*work)(long), long argument,
                                         const char *function) {
    const pid_t tid = id_of(target);
    await_sleep(target);
    const struct scheduled before = scheduled_so_far(tid);
    struct perfattach_profiler *profiler = start_profiler(PROFILER(OF_PROCESS(tid), WALL));
    run_on(target, work, argument);
    await_sleep(target);
    const struct profile *profile = take(profiler);
    const struct scheduled after = scheduled_so_far(tid);
    const double running = after.running - before.running;
    const double runnable = after.runnable - before.runnable;
    assert_true(runnable > 0.03);
    assert_close(seconds_in(profile, RUNNING, .tid = tid), running, running / 100);
    assert_close(seconds_in(profile, RUNNABLE, .tid = tid), runnable, runnable / 100);
    assert_adds_up(profile, target);
    if (tested_source == PERFATTACH_SOURCE_BPF) {
        assert_true(seconds_in(profile, RUNNABLE, .tid = tid, .through = function) >
                    runnable * 0.8);
    }
}

TEST_SOURCES(running_and_runnable_agree_with_the_scheduler) {
    assert_agrees_with_schedstat(spawn_process(NULL), compete_for_a_cpu, usable_cpu(0),
                                 "compete_for_a_cpu");
}

TEST_SOURCES(a_thread_that_a_quota_throttles_is_runnable) {
    assert_agrees_with_schedstat(spawn_in(make_cgroup_with_quota(2000, 10000)), spin, 40, "spin");
}

TEST_SOURCES(a_thread_that_gets_no_cpu_at_all_is_runnable) {
    const char *cgroup = make_cgroup_with_quota(1000, 1000000);
    struct worker *worker = start_worker(WORKER);
    const pid_t pid = worker->pid;
    tell(worker, "shares 100000");
    move_to_cgroup(cgroup, pid);
    struct scheduled before;
    wait_until((before = scheduled_so_far(pid), sleep_for(50),
                before.running == scheduled_so_far(pid).running));
    struct perfattach_profiler *profiler = start_profiler(PROFILER(OF_PROCESS(pid), WALL));
    sleep_for(200);
    const struct profile *profile = take(profiler);
    const double ran = scheduled_so_far(pid).running - before.running;
    assert_close(seconds_in(profile, RUNNABLE, .pid = pid), duration_of(profile),
                 ran + (duration_of(profile) / 5));
    /* It could not even die within its quota. */
    move_to_cgroup(text("%s/..", cgroup), pid);
}

enum { BRIEF_THREADS = 20 };

struct life {
    _Atomic pid_t tid;
    sem_t may_end;
    double created_at;
    double began_at;
    double ended_at;
    double gone_at;
};

static void *live_briefly(void *own) {
    struct life *life = own;
    life->began_at = seconds_now();
    spin(2);
    life->tid = gettid();
    must(sem_wait(&life->may_end) == 0);
    life->ended_at = seconds_now();
    return NULL;
}

TEST_SOURCES(a_brief_thread_has_the_time_from_its_start_to_its_exit) {
    struct life lives[BRIEF_THREADS];
    struct perfattach_profiler *profiler = start_profiler(PROFILER(OF_PROCESS(0), WALL));
    for (struct life *life = lives; life < lives + BRIEF_THREADS; life++) {
        pthread_t thread;
        *life = (struct life){.created_at = seconds_now()};
        sem_init(&life->may_end, 0, 0);
        must(pthread_create(&thread, NULL, live_briefly, life) == 0);
        /* A timed sleep of its own could be over before it has left its CPU. */
        wait_until(life->tid != 0 && is_asleep(life->tid));
        sleep_for(4);
        sem_post(&life->may_end);
        pthread_join(thread, NULL);
        wait_until(syscall(SYS_tgkill, getpid(), life->tid, 0) != 0);
        life->gone_at = seconds_now();
    }
    const struct profile *profile = take(profiler);
    for (const struct life *life = lives; life < lives + BRIEF_THREADS; life++) {
        const double seconds = seconds_in(profile, ANY_STATE, .tid = life->tid);
        assert_true(seconds >= life->ended_at - life->began_at);
        /* A thread loses its id before it is done, so a sample of its exit can be later still. */
        const uint64_t in_exit = samples_in(profile, .tid = life->tid, .through = "do_exit");
        const double most_after = (double)(in_exit * 3 * profile->info.period) / 1e9;
        assert_close(seconds, 0, life->gone_at - life->created_at + most_after);
        assert_true(seconds_in(profile, RUNNING, .tid = life->tid) > 0.0018);
        assert_true(seconds_in(profile, BLOCKED, .tid = life->tid) > 0);
        assert_string_not_equal(stack_in(profile, .tid = life->tid)->is.comm, "");
    }
    assert_close(seconds_in(profile, ANY_STATE, .comm = "perfattach-prof"), 0, 0);
}

TEST_SOURCES(children_are_followed_only_on_request) {
    struct target *parent = spawn_process(NULL);
    struct target *old_child = spawn_sleeper(spawn_process, parent);
    struct perfattach_profiler *alone = start_profiler(PROFILER(OF_PROCESS(id_of(parent)), WALL));
    struct perfattach_profiler *family =
        start_profiler(PROFILER(OF_PROCESS(id_of(parent)), WALL_AND(PERFATTACH_PROFILE_CHILDREN)));
    struct target *new_child = spawn_process(parent);
    const double born_by = seconds_now();
    sleep_for(30);
    const double lived = seconds_now() - born_by;
    const struct profile *profile = take(family);
    assert_slept_through(profile, old_child);
    assert_true(seconds_in(profile, ANY_STATE, .pid = id_of(new_child)) > lived);
    assert_true(seconds_in(profile, ANY_STATE, .pid = id_of(new_child)) < duration_of(profile));
    profile = take(alone);
    assert_close(seconds_in(profile, ANY_STATE, .tid = 0), duration_of(profile), 1e-5);
}

TEST_SOURCES(a_cgroup_has_its_threads_while_they_are_in_it) {
    const char *cgroup = make_cgroup(NULL);
    const char *other = make_cgroup(NULL);
    struct target *inside = spawn_in(make_cgroup(cgroup));
    struct target *outside = spawn_in(other);
    await_sleep(inside);
    struct perfattach_profiler *profiler = start_profiler(PROFILER(OF_CGROUP(cgroup), WALL));
    run_on(outside, sleep_for, 10);
    sleep_for(30);
    const struct profile *profile = take(profiler);
    assert_int_equal(profile->info.stacks, 1);
    assert_slept_through(profile, inside);

    move_to_cgroup(other, id_of(inside));
    move_to_cgroup(cgroup, id_of(outside));
    await_sleep(outside);
    take(profiler);
    sleep_for(30);
    profile = take(profiler);
    assert_int_equal(profile->info.stacks, 1);
    assert_slept_through(profile, outside);
}

TEST(a_namespace_has_its_threads_while_it_is_listed) {
    use_source(PERFATTACH_SOURCE_BPF);
    struct worker *worker = start_contained(WORKER, CLONE_NEWNS, NULL);
    const uint64_t id = mount_namespace_of(worker->pid);
    struct perfattach_profiler *profiler = start_profiler(PROFILER(OF_NAMESPACES, WALL));
    sleep_for(20);
    const double before = seconds_now();
    assert_ok(perfattach_profiler_set_namespaces(profiler, &id, 1, &failure));
    sleep_for(30);
    assert_ok(perfattach_profiler_set_namespaces(profiler, NULL, 0, &failure));
    const double most = seconds_now() - before;
    sleep_for(20);
    const struct profile *profile = take(profiler);
    const double seconds = seconds_in(profile, ANY_STATE, .tid = 0);
    assert_true(seconds >= 0.03 && seconds <= most);
    assert_int_equal(stack_in(profile, .through = "main")->is.pid, worker->pid);
}

TEST_SOURCES(options_leave_out_states_and_idle_threads) {
    struct target *process = spawn_process(NULL);
    struct target *idle = spawn_sleeper(spawn_thread, process);
    const pid_t pid = id_of(process);
    struct perfattach_profiler *waiting =
        start_profiler(PROFILER(OF_PROCESS(pid), WALL, .states = RUNNABLE | BLOCKED));
    struct perfattach_profiler *busy = start_profiler(
        PROFILER(OF_PROCESS(pid), WALL_AND(PERFATTACH_PROFILER_OPT_NO_IDLE_THREADS)));
    run_on(process, spin, 50);
    sleep_for(30);
    const struct profile *profile = take(waiting);
    assert_close(seconds_in(profile, RUNNING, .pid = pid), 0, 0);
    assert_true(seconds_in(profile, ANY_STATE, .tid = pid) < duration_of(profile) - 0.04);
    assert_slept_through(profile, idle);
    profile = take(busy);
    assert_adds_up(profile, process);
    assert_close(seconds_in(profile, ANY_STATE, .tid = id_of(idle)), 0, 0);
}

static void close_in_child(void *profiler) {
    perfattach_profiler_close(profiler);
}

TEST_SOURCES(a_forked_child_that_closes_it_leaves_the_parents_running) {
    struct target *thread = spawn_sleeper(spawn_thread, NULL);
    struct perfattach_profiler *profiler = start_profiler(PROFILER(OF_THREAD(id_of(thread)), WALL));
    run_in_child(close_in_child, profiler);
    run_on(thread, nap_long, 300);
    const struct profile *profile = take(profiler);
    assert_adds_up(profile, thread);
    assert_true(seconds_in(profile, BLOCKED, .through = "nap_long") > 0.2);
}

TEST(what_would_not_add_up_is_refused) {
    use_source(PERFATTACH_SOURCE_RING);
    assert_refused(try_profiler(PROFILER(OF_PROCESS(0), WALL, .cpus = "0")), INVALID_ARGUMENT);
    assert_refused(try_profiler(PROFILER(OF_PROCESS(0), WALL, .event = "page-faults")),
                   INVALID_ARGUMENT);
    assert_refused(try_profiler(PROFILER(OF_PROCESS(0), WALL, .states = 8)), INVALID_ARGUMENT);
    assert_refused(try_profiler(PROFILER(OF_PROCESS(0), .states = BLOCKED)), INVALID_ARGUMENT);
    assert_refused(
        try_profiler(PROFILER(OF_PROCESS(0), .flags = PERFATTACH_PROFILER_OPT_NO_IDLE_THREADS)),
        INVALID_ARGUMENT);
    assert_refused(try_profiler(PROFILER(WALL_AND(PERFATTACH_PROFILE_IDLE))), INVALID_ARGUMENT);
}

static void profile_own_sleeper(void) {
    struct target *thread = spawn_sleeper(spawn_thread, NULL);
    struct perfattach_profiler *profiler = start_profiler(PROFILER(OF_PROCESS(0), WALL));
    sleep_for(30);
    const struct profile *profile = take(profiler);
    assert_slept_through(profile, thread);
    assert_true(profile->info.flags & PERFATTACH_INFO_FLAG_POLLED);
    assert_true(has_note(profile, "waits were polled") && !has_note(profile, "may not be traced"));

    /* procfs then keeps the thread's registers from its own process. */
    prctl(PR_SET_DUMPABLE, 0);
    take(profiler);
    sleep_for(30);
    profile = take(profiler);
    prctl(PR_SET_DUMPABLE, 1);
    assert_adds_up(profile, thread);
    assert_int_equal(stack_in(profile, .tid = id_of(thread))->is.end, PERFATTACH_STACK_UNSAMPLED);
    assert_int_equal(stack_in(profile, .tid = id_of(thread))->is.state, BLOCKED);
    assert_true(has_note(profile, "may not be traced"));
}

TEST(an_ordinary_user_has_its_own_sleepers_and_is_told_what_is_missing) {
    run_as_user(profile_own_sleeper);
}
