// SPDX-License-Identifier: MIT
#pragma once

#include <pthread.h>
#include <sys/types.h>

#include <atomic>
#include <cstdint>

// Telling, with no syscall, whether the caller is the process or thread that made an object.
namespace perfattach {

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
    bool matches() const { return pthread_equal(thread_, pthread_self()) && clock() == clock_; }

private:
    clockid_t clock() const {
        clockid_t id = 0;
        pthread_getcpuclockid(thread_, &id);
        return id;
    }

    pthread_t thread_;
    clockid_t clock_;
};

} // namespace perfattach
