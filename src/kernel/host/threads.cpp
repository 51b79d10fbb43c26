// SPDX-License-Identifier: MIT
#include "kernel/host/threads.hpp"

#include "base/error.hpp"

#include <linux/futex.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <linux/close_range.h>

namespace perfattach {

BlockedSignals::BlockedSignals() {
    sigset_t all;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before_);
}

BlockedSignals::~BlockedSignals() {
    pthread_sigmask(SIG_SETMASK, &before_, nullptr);
}

Thread::Thread(const char *name, std::function<void()> body) : body_(std::move(body)) {
    const auto entry = [](void *self) -> void * {
        static_cast<Thread *>(self)->body_();
        return nullptr;
    };
    // musl's default is 128 KiB.
    constexpr size_t least_stack = size_t{2} << 20;
    pthread_attr_t attributes;
    size_t usual_stack = 0;
    pthread_attr_init(&attributes);
    pthread_attr_getstacksize(&attributes, &usual_stack);
    pthread_attr_setstacksize(&attributes, std::max(usual_stack, least_stack));
    const BlockedSignals inherited_by_the_thread;
    const int code = pthread_create(&thread_, &attributes, entry, this);
    pthread_attr_destroy(&attributes);
    if (code != 0) {
        throw system_error(code, "start a thread");
    }
    pthread_setname_np(thread_, name);
}

Thread::~Thread() {
    if (owner_.matches()) {
        pthread_join(thread_, nullptr);
    }
}

void leave_host_descriptors() {
    if (syscall(__NR_close_range, 0, ~0U, CLOSE_RANGE_UNSHARE) != 0) {
        throw Error(errno, PERFATTACH_REASON_SECCOMP,
                    "close_range fails, so files cannot be read without dropping this process's "
                    "locks on them; allow it in the container's or service's seccomp profile");
    }
}

void run_with_own_descriptors(const char *name, const std::function<void()> &work) {
    run_on_own_stack(name, [&] {
        leave_host_descriptors();
        work();
    });
}

void run_on_own_stack(const char *name, const std::function<void()> &work) {
    std::exception_ptr failure;
    {
        const Thread thread(name, [&] {
            try {
                work();
            } catch (...) {
                failure = std::current_exception();
            }
        });
    }
    if (failure) {
        std::rethrow_exception(failure);
    }
}

PeriodicThread::PeriodicThread(const char *name, std::chrono::nanoseconds period,
                               std::function<void()> task)
    : period_(period), task_(std::move(task)) {
    thread_.emplace(name, [this] { run(); });
}

PeriodicThread::~PeriodicThread() {
    quit_ = 1;
    syscall(SYS_futex, &quit_, FUTEX_WAKE_PRIVATE, 1);
}

void PeriodicThread::run() {
    // The futex timeout is two longs, whatever the width of time_t.
    const std::array timeout{static_cast<long>(period_.count() / std::nano::den),
                             static_cast<long>(period_.count() % std::nano::den)};
    for (;;) {
        syscall(SYS_futex, &quit_, FUTEX_WAIT_PRIVATE, 0, timeout.data());
        if (quit_ != 0) {
            return;
        }
        task_();
    }
}

} // namespace perfattach
