// SPDX-License-Identifier: MIT
#pragma once

#include <pthread.h>
#include <sys/types.h>

#include <atomic>
#include <cstdint>

// Telling, with no syscall, whether the caller is the process or thread that made an object.
namespace perfattach {

// It is never 0, and differs from that of every process that this one was forked from.
uint64_t process_number();

// Remembers the process that created it. It does not match in a child, however that was forked.
class ProcessMark {
public:
    ProcessMark();

    bool matches() const { return current_->load(std::memory_order_relaxed) == mine_; }

private:
    const std::atomic<uint64_t> *current_;
    uint64_t mine_;
};

// Remembers the thread that made it.
class ThreadMark {
public:
    ThreadMark();

    // A later thread can reuse the pthread_t, but its CPU clock id, derived from its tid, differs.
    bool matches() const { return pointer_ == thread_pointer() && clock() == clock_; }

private:
    // It tells living threads apart as pthread_self() does, without a call.
    static uintptr_t thread_pointer() {
#if defined(__x86_64__) || defined(__aarch64__)
        return reinterpret_cast<uintptr_t>(__builtin_thread_pointer());
#else
        return (uintptr_t)pthread_self(); // a number or a pointer, by the C library
#endif
    }

    clockid_t clock() const {
        clockid_t id;
        pthread_getcpuclockid(thread_, &id);
        return id;
    }

    uintptr_t pointer_ = thread_pointer();
    pthread_t thread_;
    clockid_t clock_;
};

} // namespace perfattach
