/* SPDX-License-Identifier: MIT */
#include "support.h"

#include <limits.h>
#include <semaphore.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <time.h>

/* Targets live in shared memory, so that they need no descriptors and any of them can make more. */
struct target {
    sem_t asked;
    sem_t done;
    uintptr_t work; /* Relative to serve(), which holds across an exec; 0 ends the target. */
    long argument;
    pid_t pid;
    pid_t tid;
    bool ended;
    pthread_t thread;
    char executable[PATH_MAX];
};

enum { MAX_TARGETS = 64 };
static struct target *targets;
static int targets_fd;
static long first_owned;
static long target_count;

static bool await(sem_t *semaphore, int seconds) {
    const struct timespec deadline = {.tv_sec = time(NULL) + seconds};
    int status = 0;
    while ((status = sem_timedwait(semaphore, &deadline)) != 0 && errno == EINTR) {
    }
    return status == 0;
}

/* The timeout ends a target whose test has crashed. */
static void *serve(void *self) {
    struct target *target = self;
    target->pid = getpid();
    target->tid = gettid();
    sem_post(&target->done);
    while (await(&target->asked, 3 * PATIENCE_SECONDS) && target->work != 0) {
        /* NOLINTNEXTLINE(performance-no-int-to-ptr) */
        ((void (*)(long))((uintptr_t)serve + target->work))(target->argument);
        sem_post(&target->done);
    }
    return NULL;
}

static void await_answer(struct target *target) {
    if (!await(&target->done, PATIENCE_SECONDS)) {
        fail_with("target %d does not answer", target->tid);
    }
}

void run_on(struct target *target, void (*work)(long), long argument) {
    target->work = (uintptr_t)work - (uintptr_t)serve;
    target->argument = argument;
    sem_post(&target->asked);
    await_answer(target);
}

static void start_thread(long index) {
    must(pthread_create(&targets[index].thread, NULL, serve, &targets[index]) == 0);
}

static void start_process(long index) {
    const pid_t child = fork();
    must(child >= 0);
    if (child == 0) {
        /* cmocka's handler would carry on with the remaining tests. */
        (void)signal(SIGSEGV, SIG_DFL);
        serve(&targets[index]);
        _exit(0);
    }
}

static struct target *spawn(struct target *parent, void (*begin)(long)) {
    assert_true(target_count < MAX_TARGETS);
    const long index = target_count++;
    struct target *target = &targets[index];
    *target = (struct target){0};
    sem_init(&target->asked, 1, 0);
    sem_init(&target->done, 1, 0);
    if (parent) {
        run_on(parent, begin, index);
    } else {
        begin(index);
    }
    await_answer(target);
    /* Unlike the task's state, this file says "running" until the task has left its CPU. */
    const char *current_syscall = text("/proc/%d/syscall", target->tid);
    wait_until(strtol(read_file(current_syscall), NULL, 10) == SYS_futex);
    return target;
}

struct target *spawn_thread(struct target *parent) {
    return spawn(parent, start_thread);
}

struct target *spawn_process(struct target *parent) {
    return spawn(parent, start_process);
}

struct target *spawn_in(const char *cgroup) {
    struct target *process = spawn_process(NULL);
    move_to_cgroup(cgroup, id_of(process));
    return process;
}

pid_t id_of(const struct target *target) {
    return target->tid;
}

static void exec_and_serve(long index) {
    char fd_text[16];
    char index_text[24];
    (void)snprintf(fd_text, sizeof fd_text, "%d", targets_fd);
    (void)snprintf(index_text, sizeof index_text, "%ld", index);
    must(execl(targets[index].executable, "target", "--target", fd_text, index_text, NULL) == 0);
}

void exec_on(struct target *target, const char *path) {
    (void)snprintf(target->executable, sizeof target->executable, "%s", path);
    /* A thread's exec gives it the place of its process, which is ended once. */
    target->ended = target->tid != target->pid;
    run_on(target, exec_and_serve, target - targets);
}

void end_target(struct target *target) {
    target->ended = true;
    if (target->tid == target->pid) {
        kill(target->pid, SIGKILL);
        assert_int_equal(waitpid(target->pid, NULL, 0), target->pid);
        return;
    }
    target->work = 0;
    sem_post(&target->asked);
    if (target->pid == getpid()) {
        pthread_join(target->thread, NULL);
    }
    wait_until(syscall(SYS_tgkill, target->pid, target->tid, 0) != 0);
}

/* Parents go first, which makes their children ours to reap. */
void end_all_targets(void) {
    for (long i = first_owned; i < target_count; i++) {
        if (targets[i].tid != 0 && !targets[i].ended) {
            end_target(&targets[i]);
        }
    }
    target_count = first_owned;
}

void disown_targets(void) {
    first_owned = target_count;
    must(prctl(PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0) == 0);
}

void prepare_targets(int argc, char **argv) {
    const bool is_target = argc == 4 && strcmp(argv[1], "--target") == 0;
    const size_t size = MAX_TARGETS * sizeof *targets;
    targets_fd = is_target ? (int)strtol(argv[2], NULL, 10) : memfd_create("targets", 0);
    must(ftruncate(targets_fd, (off_t)size) == 0);
    targets = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_SHARED, targets_fd, 0);
    must(targets != MAP_FAILED);
    if (is_target) {
        serve(&targets[strtol(argv[3], NULL, 10)]);
        _exit(0);
    }
    disown_targets();
}
