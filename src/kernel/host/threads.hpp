// SPDX-License-Identifier: MIT
#pragma once

#include "kernel/host/identity.hpp"

#include <pthread.h>

#include <atomic>
#include <chrono>
#include <csignal>
#include <functional>
#include <optional>
#include <string_view>

// Threads that do not disturb the host process.
namespace perfattach {

// Defers pthread_cancel while it lives, so that no call is abandoned halfway.
class NoCancellation {
public:
    NoCancellation() { pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &before_); }
    NoCancellation(const NoCancellation &) = delete;
    ~NoCancellation() { pthread_setcancelstate(before_, nullptr); }

private:
    int before_ = 0;
};

// Blocks all signals on the calling thread while it lives.
class BlockedSignals {
public:
    BlockedSignals();
    BlockedSignals(const BlockedSignals &) = delete;
    ~BlockedSignals();

private:
    sigset_t before_{};
};

// A named thread that blocks all signals. The destructor joins it, except in a forked child, which
// does not have the thread.
class Thread {
public:
    // The name has at most 15 characters. The body must not throw.
    Thread(const char *name, std::function<void()> body);
    Thread(const Thread &) = delete;
    ~Thread();

private:
    std::function<void()> body_;
    ProcessMark owner_;
    pthread_t thread_{};
};

// Whether a thread of this process with that name is one of the library's.
inline bool is_library_thread(std::string_view name) {
    return name.starts_with("perfattach-");
}

// Gives the calling thread, and the threads that it then creates, their own empty file descriptor
// table. Closing any descriptor of a file drops the POSIX locks that were taken through the same
// table, so other programs' files are opened only on these threads.
void leave_host_descriptors();

// Runs `work` on a Thread, whose stack may be larger than the caller's, waits for it, and rethrows
// its exception.
void run_on_own_stack(const char *name, const std::function<void()> &work);
// The same, with a separate file descriptor table.
void run_with_own_descriptors(const char *name, const std::function<void()> &work);

// A thread that runs a task periodically until it is destroyed.
class PeriodicThread {
public:
    PeriodicThread(const char *name, std::chrono::nanoseconds period, std::function<void()> task);
    PeriodicThread(const PeriodicThread &) = delete;
    ~PeriodicThread();

private:
    void run();

    std::chrono::nanoseconds period_;
    std::function<void()> task_;
    // A futex. A forked child could not destroy a condition variable, and a semaphore's timeout
    // follows the wall clock on musl and on glibc before 2.30.
    std::atomic<uint32_t> quit_ = 0;
    std::optional<Thread> thread_;
};

} // namespace perfattach
