/* SPDX-License-Identifier: MIT */
#include "support.h"

#include <linux/close_range.h>
#include <linux/filter.h>
#include <poll.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/prctl.h>

struct worker {
    int (*work)(void *);
    void *context;
    atomic_int listener;
    atomic_int judged_tid; /* Set only while the work runs. */
    pid_t tid;
    int result;
};

static int install_filter(struct sock_filter *code, size_t length, unsigned flags) {
    const struct sock_fprog program = {.len = length, .filter = code};
    must(prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) == 0);
    const int result = (int)syscall(SYS_seccomp, SECCOMP_SET_MODE_FILTER, flags, &program);
    must(result >= 0);
    return result;
}

void block_syscall(int number, int error) {
    struct sock_filter code[] = {
        BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
        BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, number, 0, 1),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ERRNO | error),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
    };
    install_filter(code, LENGTH(code), 0);
}

static void *run_filtered(void *argument) {
    struct worker *worker = argument;
    worker->tid = gettid();
    struct sock_filter notify = BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_USER_NOTIF);
    worker->listener = install_filter(&notify, 1, SECCOMP_FILTER_FLAG_NEW_LISTENER);
    worker->judged_tid = worker->tid;
    worker->result = worker->work(worker->context);
    worker->judged_tid = 0;
    return NULL;
}

/* Answers a call, if one comes soon. False once no thread has the filter. */
static bool answer_a_call(int listener, const struct worker *worker, syscall_judge *judge) {
    struct pollfd news = {.fd = listener, .events = POLLIN};
    struct seccomp_notif request = {0};
    if (poll(&news, 1, 1) == 1 && (news.revents & POLLIN) &&
        ioctl(listener, SECCOMP_IOCTL_NOTIF_RECV, &request) == 0) {
        const bool is_judged = worker && (pid_t)request.pid == worker->judged_tid;
        const int error = is_judged ? judge(&request.data, worker->context) : 0;
        struct seccomp_notif_resp response = {
            .id = request.id,
            .error = -error,
            .flags = error ? 0 : SECCOMP_USER_NOTIF_FLAG_CONTINUE,
        };
        ioctl(listener, SECCOMP_IOCTL_NOTIF_SEND, &response);
    }
    return !(news.revents & POLLHUP);
}

/* Threads that the work has left running keep the filter. This lets their calls pass, with a
 * descriptor table of its own, so that the test's count of descriptors is not upset. */
static void *serve_the_rest(void *argument) {
    struct worker *worker = argument;
    const int listener = worker->listener;
    must(syscall(__NR_close_range, listener + 1, ~0U, CLOSE_RANGE_UNSHARE) == 0);
    must(syscall(__NR_close_range, 0, listener - 1, 0) == 0);
    worker->listener = -1;
    while (answer_a_call(listener, NULL, NULL)) {
    }
    return NULL;
}

int intercept(int (*work)(void *), syscall_judge *judge, void *context) {
    require(NEEDS_COUNTING);
    require(NEEDS_SECCOMP);
    struct worker worker = {.work = work, .context = context, .listener = -1};
    pthread_t thread;
    assert_int_equal(pthread_create(&thread, NULL, run_filtered, &worker), 0);
    /* The worker cannot wake us, as that would take a syscall. */
    while (worker.listener < 0) {
        usleep(50);
    }
    const int listener = worker.listener;
    /* musl's pthread_tryjoin_np blocks once the thread begins to exit, which takes answers too. */
    while (syscall(SYS_tgkill, getpid(), worker.tid, 0) == 0) {
        answer_a_call(listener, &worker, judge);
    }
    assert_int_equal(pthread_join(thread, NULL), 0);
    if (answer_a_call(listener, NULL, NULL)) {
        assert_int_equal(pthread_create(&thread, NULL, serve_the_rest, &worker), 0);
        pthread_detach(thread);
        while (worker.listener >= 0) {
            usleep(50);
        }
    }
    close(listener);
    return worker.result;
}

bool can_fail(const struct seccomp_data *call) {
    switch (call->nr) {
    case SYS_mmap:
        return !(call->args[3] & MAP_ANONYMOUS);
    case SYS_brk:
    case SYS_clock_gettime:
    case SYS_close:
    case SYS_futex:
    case SYS_getpid:
    case SYS_gettid:
    case SYS_madvise:
    case SYS_mprotect:
    case SYS_mremap:
    case SYS_munmap:
    case SYS_rt_sigprocmask:
    case SYS_sched_yield:
    case SYS_sigaltstack:
        return false;
    default:
        return true;
    }
}

const struct perf_event_attr *attr_of(const struct seccomp_data *call) {
    /* NOLINTNEXTLINE(performance-no-int-to-ptr) */
    return call->nr == SYS_perf_event_open ? (const void *)(uintptr_t)call->args[0] : NULL;
}

int refuse_links(const struct seccomp_data *call, void *context) {
    (void)context;
    return call->nr == SYS_bpf && call->args[0] == BPF_LINK_CREATE ? EINVAL : 0;
}
