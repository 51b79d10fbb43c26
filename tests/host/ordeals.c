/* SPDX-License-Identifier: MIT */
/* Signals, forks, closed streams, a lack of descriptors and SIGKILL. */
#include "bpf_objects.h"
#include "lives.h"

#include <sys/resource.h>
#include <sys/wait.h>

enum { ROUNDS = 3 };

static atomic_bool nuisance_ends;
static atomic_long nuisances;
static pthread_t victim;

static void endure_some(void) {
    const long before = nuisances;
    wait_until(nuisances > before + 5);
}

static void live_beside(void *(*nuisance)(void *)) {
    pthread_t thread;
    victim = pthread_self();
    must(pthread_create(&thread, NULL, nuisance, NULL) == 0);
    for (int round = 0; round < ROUNDS; round++) {
        assert_int_equal(assert_ok(live(endure_some)), 1);
    }
    nuisance_ends = true;
    pthread_join(thread, NULL);
}

static void count_signal(__attribute__((unused)) int number) {
    nuisances++;
}

static void *send_signals(void *unused) {
    while (!nuisance_ends) {
        pthread_kill(victim, SIGUSR1);
        kill(getpid(), SIGALRM);
        usleep(20);
    }
    return unused;
}

static void live_in_a_storm(__attribute__((unused)) void *unused) {
    /* Without SA_RESTART, so that any syscall can be interrupted. */
    const struct sigaction action = {.sa_handler = count_signal};
    sigaction(SIGUSR1, &action, NULL);
    sigaction(SIGALRM, &action, NULL);
    live_beside(send_signals);
}

TEST_LIVES(a_storm_of_signals_changes_nothing) {
    run_in_child(live_in_a_storm, NULL);
}

/* Each child holds copies of whatever descriptors a call has open at that moment. */
static void *fork_children(void *unused) {
    while (!nuisance_ends) {
        const pid_t child = fork();
        if (child == 0) {
            usleep(5000);
            _exit(0);
        }
        must(waitpid(child, NULL, 0) == child);
        nuisances++;
    }
    return unused;
}

static void live_among_forks(__attribute__((unused)) void *unused) {
    live_beside(fork_children);
}

TEST_LIVES(forks_by_another_thread_change_nothing) {
    run_in_child(live_among_forks, NULL);
}

/* As a daemon does, which would close any descriptor of ours that had taken their numbers. */
static void reopen_standard_streams(void) {
    const int null = open("/dev/null", O_RDWR);
    must(null >= 0);
    for (int fd = 0; fd <= STDERR_FILENO; fd++) {
        dup2(null, fd);
    }
    if (null > STDERR_FILENO) {
        close(null);
    }
}

static void live_without_streams(__attribute__((unused)) void *unused) {
    const int saved = fcntl(STDERR_FILENO, F_DUPFD_CLOEXEC, STDERR_FILENO + 1);
    syscall(SYS_close_range, 0, STDERR_FILENO, 0);
    const int result = live(reopen_standard_streams);
    int still_open = 0;
    for (int fd = 0; fd <= STDERR_FILENO; fd++) {
        still_open += fcntl(fd, F_GETFD) >= 0;
    }
    dup2(saved, STDERR_FILENO);
    assert_int_equal(check_ok(result, __FILE__, __LINE__), 1);
    assert_int_equal(still_open, 3);
}

TEST_LIVES(closed_standard_streams_stay_the_hosts) {
    run_in_child(live_without_streams, NULL);
}

static void allow_ever_more_descriptors(__attribute__((unused)) void *unused) {
    const int fds = count_fds();
    const int mappings = count_kernel_mappings();
    struct rlimit usual;
    getrlimit(RLIMIT_NOFILE, &usual);
    int refusals = 0;
    for (int room = 0, result = 0; result < 1; room++) {
        assert_true(room < 64 * online_cpu_count());
        setrlimit(RLIMIT_NOFILE, &(struct rlimit){fds + room, usual.rlim_max});
        result = live(NULL);
        setrlimit(RLIMIT_NOFILE, &usual);
        if (result < 0) {
            check_refused(result, PERFATTACH_REASON_FD_LIMIT, __FILE__, __LINE__);
            refusals++;
        }
        assert_int_equal(count_fds(), fds);
        assert_int_equal(count_kernel_mappings(), mappings);
    }
    assert_true(refusals > 1);
}

TEST_LIVES(running_out_of_descriptors_says_so_and_leaks_nothing) {
    run_in_child(allow_ever_more_descriptors, NULL);
}

static int pipe_ends[2];

static void fork_and_wait_for_death(void) {
    const pid_t child = fork();
    must(child == 0 || write(pipe_ends[1], &child, sizeof child) == sizeof child);
    sleep(2 * PATIENCE_SECONDS);
    _exit(1);
}

static void kill_and_reap(pid_t pid) {
    kill(pid, SIGKILL);
    assert_int_equal(waitpid(pid, NULL, 0), pid);
}

static void assert_sigkill_leaves_nothing(enum life life) {
    require(NEEDS_TRACEPOINTS);
    require(NEEDS_BPF);
    assert_return_code(pipe2(pipe_ends, O_CLOEXEC), errno);
    const pid_t host = fork();
    if (host == 0) {
        /* A set's programs must be the host's alone. */
        if (life == A_SET) {
            prepare_life(life);
        }
        _exit(live(fork_and_wait_for_death));
    }
    close(pipe_ends[1]);
    pid_t child = 0;
    assert_int_equal(read(close_later(pipe_ends[0]), &child, sizeof child), sizeof child);
    const struct maps maps = maps_of(host);
    kill_and_reap(host);
    const int held_by_the_child = count_remaining(&maps);
    kill_and_reap(child);
    assert_true(held_by_the_child > 0);
    wait_until(count_remaining(&maps) == 0);
}

TEST(sigkill_leaves_nothing_of_a_set_in_the_kernel) {
    assert_sigkill_leaves_nothing(A_SET);
}

TEST(sigkill_leaves_nothing_of_a_profiler_in_the_kernel) {
    prepare_life(A_BPF_PROFILER);
    assert_sigkill_leaves_nothing(A_BPF_PROFILER);
}

TEST(sigkill_leaves_nothing_of_a_meter_in_the_kernel) {
    prepare_life(A_BPF_METER);
    assert_sigkill_leaves_nothing(A_BPF_METER);
}

static struct maps maps_in_use;

static void note_maps(void) {
    maps_in_use = maps_of(getpid());
}

static void assert_close_leaves_nothing(enum life life) {
    prepare_life(life);
    assert_int_equal(assert_ok(live(note_maps)), 1);
    assert_true(maps_in_use.count > 0);
    wait_until(count_remaining(&maps_in_use) == 0);
}

TEST(close_leaves_nothing_of_a_profiler_in_the_kernel) {
    assert_close_leaves_nothing(A_BPF_PROFILER);
}

TEST(close_leaves_nothing_of_a_meter_in_the_kernel) {
    assert_close_leaves_nothing(A_BPF_METER);
}
