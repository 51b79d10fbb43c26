/* SPDX-License-Identifier: MIT */
/* The profiler as a guest in the caller's process: threads, signals, forks, limits and output. */
#include "support/profiles.h"

#include <dlfcn.h>
#include <execinfo.h>
#include <glob.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/time.h>

static atomic_bool threads_end;
static atomic_long signals_handled;

static void count_signal(__attribute__((unused)) int number) {
    signals_handled++;
}

static void *load_libraries(void *unused) {
    while (!threads_end) {
        void *library = dlopen(PLUGIN, RTLD_NOW);
        must(library != NULL);
        ((void (*)(long))dlsym(library, "touch"))(10);
        dlclose(library);
    }
    return unused;
}

static void *take_backtraces_and_signal(void *victim) {
    while (!threads_end) {
        void *frames[32];
        must(backtrace(frames, LENGTH(frames)) > 0);
        pthread_kill(*(pthread_t *)victim, SIGPROF);
        usleep(100);
    }
    return NULL;
}

static void profile_while_busy(__attribute__((unused)) void *unused) {
    /* Without SA_RESTART, so that any call of the library can be interrupted. */
    sigaction(SIGPROF, &(struct sigaction){.sa_handler = count_signal}, NULL);
    setitimer(ITIMER_PROF, &(struct itimerval){{0, 1000}, {0, 1000}}, NULL);
    pthread_t self = pthread_self();
    pthread_t threads[2];
    must(pthread_create(&threads[0], NULL, load_libraries, NULL) == 0);
    must(pthread_create(&threads[1], NULL, take_backtraces_and_signal, &self) == 0);
    for (int round = 0; round < 2; round++) {
        struct perfattach_profiler *profiler =
            start_profiler(PROFILER(OF_PROCESS(0), .sample_hz = 1999));
        uint64_t samples = 0;
        wait_until(samples >= 50 || (usleep(20000), false) ||
                   (samples += samples_in(take(profiler), .through = "load_libraries"), false));
        close_profiler(profiler);
    }
    threads_end = true;
    pthread_join(threads[0], NULL);
    pthread_join(threads[1], NULL);
    assert_true(signals_handled > 10);
}

TEST_SOURCES(a_host_that_is_busy_with_dlopen_backtraces_and_sigprof_does_not_hang) {
    run_in_child(profile_while_busy, NULL);
}

static atomic_ulong taken_by_all;

static void *make_every_call(void *profiler) {
    for (bool is_last = false; !is_last; usleep(200)) {
        is_last = threads_end;
        struct perfattach_profile *profile = NULL;
        struct perfattach_profile_info info;
        struct perfattach_profiler_info progress;
        must(perfattach_profiler_start(profiler, NULL) == 0);
        must(perfattach_profiler_label_cgroup(profiler, "/", "key", "value", NULL) == 0);
        must(perfattach_profiler_get_info(profiler, &progress, sizeof progress, NULL) == 0);
        must(perfattach_profiler_take(profiler, &profile, NULL) == 0);
        must(perfattach_profile_get_info(profile, &info, sizeof info, NULL) == 0);
        taken_by_all += info.taken;
        perfattach_profile_close(profile);
    }
    return NULL;
}

TEST_SOURCES(concurrent_takes_add_up) {
    struct worker *worker = start_worker(WORKER);
    ask(worker, "touch 1");
    struct perfattach_profiler *profiler = watch_faults(worker->pid, 0);
    struct perf_set *faults = count_faults(worker->pid);
    taken_by_all = 0;
    threads_end = false;
    pthread_t threads[3];
    for (size_t i = 0; i < LENGTH(threads); i++) {
        must(pthread_create(&threads[i], NULL, make_every_call, profiler) == 0);
    }
    ask(worker, "touch %d", 10 * PAGES);
    threads_end = true;
    for (size_t i = 0; i < LENGTH(threads); i++) {
        pthread_join(threads[i], NULL);
    }
    threads_end = false;
    assert_faults(taken_by_all, 10L * PAGES);
    assert_int_equal(taken_by_all, exact_total(faults, 0));
}

TEST_SOURCES(its_threads_are_named_and_block_signals_and_its_descriptors_close_on_exec) {
    struct worker *worker = start_worker(WORKER);
    const int fds_of_worker = count_entries(text("/proc/%d/fd", worker->pid));
    struct perfattach_profiler *profiler = watch_faults(worker->pid, PERFATTACH_PROFILE_CHILDREN);
    ask(worker, "touch %d", TOUCHES);
    assert_samples(take(profiler), TOUCHES, TOUCHED);
    assert_int_equal(count_entries(text("/proc/%d/fd", start_worker(WORKER)->pid)), fds_of_worker);

    glob_t threads;
    assert_int_equal(glob("/proc/self/task/*/status", GLOB_NOSORT, NULL, &threads), 0);
    assert_true(threads.gl_pathc > 1);
    for (size_t i = 1; i < threads.gl_pathc; i++) {
        const char *status = read_file(threads.gl_pathv[i]);
        if (strtol(strstr(status, "\nPid:") + strlen("\nPid:"), NULL, 10) != getpid()) {
            const uint64_t blocked =
                strtoull(strstr(status, "SigBlk:") + strlen("SigBlk:"), NULL, 16);
            assert_non_null(strstr(status, "Name:\tperfattach"));
            assert_int_equal((uint32_t)(blocked | 1 << (SIGKILL - 1) | 1 << (SIGSTOP - 1)) << 1,
                             UINT32_MAX << 1);
        }
    }
    globfree(&threads);
}

static int fds_without_profiler;
static bool *was_freed; /* Shared with the child. */
static const struct profile *taken_before_fork;

static void use_in_child(void *profiler) {
    struct perfattach_profile *profile = NULL;
    struct perfattach_profiler_info info;
    assert_refused(perfattach_profiler_start(profiler, &failure), FORKED);
    assert_refused(perfattach_profiler_stop(profiler, &failure), FORKED);
    assert_refused(perfattach_profiler_take(profiler, &profile, &failure), FORKED);
    assert_refused(perfattach_profiler_get_info(profiler, &info, sizeof info, &failure), FORKED);
    assert_refused(perfattach_profiler_set_namespaces(profiler, NULL, 0, &failure), FORKED);
    assert_refused(perfattach_profiler_label_namespace(profiler, 1, "k", "v", &failure), FORKED);
    assert_refused(perfattach_profiler_label_cgroup(profiler, "/", "k", "v", &failure), FORKED);
    const int fds_with_profiler = count_fds();
    perfattach_profiler_close(profiler);
    /* If its thread was at work during the fork, the copy is inconsistent and must be left whole.
     */
    *was_freed = count_fds() != fds_with_profiler;
    assert_int_equal(count_fds(), *was_freed ? fds_without_profiler : fds_with_profiler);
    assert_non_null(strstr(rendered(taken_before_fork, PERFATTACH_FORMAT_FOLDED), "touch_first"));

    struct perfattach_profiler *own = start_profiler(PROFILER(OF_THREAD(0), EACH_FAULT));
    touch(TOUCHES);
    assert_samples(take(own), TOUCHES, TOUCHED, .pid = getpid());
}

TEST_SOURCES(a_forked_child_can_only_close_it_and_the_parents_runs_on) {
    struct worker *worker = start_worker(WORKER);
    fds_without_profiler = count_fds();
    struct perfattach_profiler *profiler = watch_faults(worker->pid, 0);
    ask(worker, "touch 1");
    taken_before_fork = take(profiler);
    ask(worker, "touch %d", TOUCHES);
    was_freed = mmap(NULL, 1, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    wait_until((run_in_child(use_in_child, profiler), *was_freed));
    munmap(was_freed, 1);
    ask(worker, "touch %d", TOUCHES);
    assert_samples(take(profiler), 2L * TOUCHES, TOUCHED);
}

/* Gives the source that it got, or a negative errno. The library must print nothing meanwhile. */
static int profile_in_silence(void) {
    const int capture = memfd_create("output", MFD_CLOEXEC);
    const int saved[] = {dup(STDOUT_FILENO), dup(STDERR_FILENO)};
    must(capture >= 0 && saved[0] >= 0 && saved[1] >= 0);
    (void)fflush(NULL);
    dup2(capture, STDOUT_FILENO);
    dup2(capture, STDERR_FILENO);

    struct perfattach_profiler *profiler = NULL;
    struct perfattach_profile *profile = NULL;
    struct perfattach_profile_info info = {0};
    int result = perfattach_profiler_open(PROFILER(OF_THREAD(0), EACH_FAULT), &profiler, &failure);
    result = result ? result : perfattach_profiler_start(profiler, &failure);
    touch(1);
    result = result ? result : perfattach_profiler_take(profiler, &profile, &failure);
    perfattach_profile_get_info(profile, &info, sizeof info, NULL);
    perfattach_profile_close(profile);
    perfattach_profiler_close(profiler);

    (void)fflush(NULL);
    for (int i = 0; i < 2; i++) {
        dup2(saved[i], STDOUT_FILENO + i);
        close(saved[i]);
    }
    char output[512] = "";
    assert_return_code(pread(capture, output, sizeof output - 1, 0), errno);
    close(capture);
    assert_string_equal(output, "");
    return result ? result : (int)info.source;
}

static void assert_leaves_no_trace(void *expected_source) {
    struct rlimit before;
    struct rlimit after;
    getrlimit(RLIMIT_MEMLOCK, &before);
    before.rlim_cur = before.rlim_max / 2;
    assert_return_code(setrlimit(RLIMIT_MEMLOCK, &before), errno);
    const libbpf_print_fn_t print = libbpf_set_print(NULL);
    libbpf_set_print(print);
    pin_to_cpu(usable_cpu(0));

    assert_int_equal(profile_in_silence(), *(int *)expected_source);
    tested_source = PERFATTACH_SOURCE_BPF;
    assert_int_equal(profile_in_silence() > 0, *(int *)expected_source == PERFATTACH_SOURCE_BPF);

    getrlimit(RLIMIT_MEMLOCK, &after);
    assert_memory_equal(&before, &after, sizeof before);
    assert_ptr_equal(libbpf_set_print(print), print);
    sigset_t blocked;
    pthread_sigmask(SIG_SETMASK, NULL, &blocked);
    assert_true(sigisemptyset(&blocked));
    cpu_set_t cpus;
    sched_getaffinity(0, sizeof cpus, &cpus);
    assert_int_equal(CPU_COUNT(&cpus), 1);
}

TEST(it_prints_nothing_and_changes_no_limit) {
    require(NEEDS_BPF);
    run_in_child(assert_leaves_no_trace, &(int){PERFATTACH_SOURCE_BPF});
}

static void leave_no_trace_as_user(void *expected_source) {
    if (geteuid() == 0) {
        become_user(NOBODY);
    }
    assert_leaves_no_trace(expected_source);
}

TEST(nor_does_it_for_an_ordinary_user) {
    require(NEEDS_UNPRIVILEGED);
    run_in_child(leave_no_trace_as_user, &(int){PERFATTACH_SOURCE_RING});
}

static void leave_no_trace_without_bpf(void *expected_source) {
    block_syscall(SYS_bpf, EPERM);
    assert_leaves_no_trace(expected_source);
}

TEST(nor_where_a_seccomp_filter_blocks_bpf_and_it_falls_back_to_the_ring) {
    require(NEEDS_SECCOMP);
    run_in_child(leave_no_trace_without_bpf, &(int){PERFATTACH_SOURCE_RING});
}

static void allow_ever_more_descriptors(__attribute__((unused)) void *unused) {
    enum { FOR_THE_TEST = 3 };
    const int fds = count_fds();
    const int mappings = count_kernel_mappings();
    struct rlimit limit;
    getrlimit(RLIMIT_NOFILE, &limit);
    for (limit.rlim_cur = fds + FOR_THE_TEST;; limit.rlim_cur++) {
        assert_return_code(setrlimit(RLIMIT_NOFILE, &limit), errno);
        const int result = profile_in_silence();
        assert_int_equal(count_fds(), fds);
        assert_int_equal(count_kernel_mappings(), mappings);
        if (result > 0) {
            break;
        }
        check_refused(result, PERFATTACH_REASON_FD_LIMIT, __FILE__, __LINE__);
    }
    assert_true(limit.rlim_cur > (rlim_t)fds + FOR_THE_TEST);
}

TEST_SOURCES(running_out_of_descriptors_at_any_point_says_so_and_leaks_nothing) {
    run_in_child(allow_ever_more_descriptors, NULL);
}

static void profile_with_no_room_for_files(__attribute__((unused)) void *unused) {
    assert_return_code(setrlimit(RLIMIT_FSIZE, &(struct rlimit){0, RLIM_INFINITY}), errno);
    struct perfattach_profiler *profiler = watch_own_faults();
    assert_return_code(setrlimit(RLIMIT_FSIZE, &(struct rlimit){RLIM_INFINITY, RLIM_INFINITY}),
                       errno);
    touch(TOUCHES);
    assert_samples(take(profiler), TOUCHES, TOUCHED, .tid = gettid());
}

TEST(bpf_loads_under_a_limit_on_file_sizes_and_raises_no_signal) {
    use_source(PERFATTACH_SOURCE_BPF);
    run_in_child(profile_with_no_room_for_files, NULL);
}
