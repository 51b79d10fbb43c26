// SPDX-License-Identifier: MIT
#pragma once

// The kernel takes a task's events away when it execs a file that makes it undumpable, and their
// counts just stop. Its records show that: the exec is followed by the exit, with no mapping
// between.

#include "kernel/host/waker.hpp"
#include "kernel/kernel.hpp"
#include "kernel/perf/event_page.hpp"
#include "kernel/perf/ring_buffer.hpp"

#include <map>
#include <set>

namespace perfattach {

// Watches one thread. The kernel keeps its latest records, so nobody has to drain them.
class ThreadWatch {
public:
    // It is false if the thread has exited, or there is no locked memory for it.
    ThreadWatch(const Kernel &kernel, pid_t thread);

    explicit operator bool() const { return ring_ != nullptr; }
    bool lacks_memory() const { return event_ && !ring_; }
    bool has_ended() const { return has_hung_up(event_); }
    // It makes no syscall.
    bool was_cut_off() const;

private:
    Fd event_;
    EventMapping ring_;
};

// Watches some threads and all that they make. An inherited event has a ring only if it is bound to
// a CPU, so this takes a descriptor for each thread and CPU.
class FamilyWatch {
public:
    // The doorbell, if any, rings when drain() is due. A family that is too large is not watched.
    FamilyWatch(const Kernel &kernel, std::span<const pid_t> threads, const Waker *waker);

    static size_t fds_needed(const Kernel &kernel, size_t threads);

    // It allocates and makes syscalls only if there are records.
    void drain();

    bool was_cut_off() const { return was_cut_off_; }
    // Why it cannot tell, or null.
    const char *failure() const { return failure_; }
    // The threads that live, with their processes where known. Orphans are among them.
    const std::map<pid_t, pid_t> &threads() const { return threads_; }

private:
    void open(const Kernel &kernel, const Waker *waker);
    void apply(const RingBuffer &ring);

    std::vector<Fd> events_;
    std::vector<RingBuffer> rings_;
    std::map<pid_t, pid_t> threads_;
    std::set<pid_t> in_exec_;
    bool was_cut_off_ = false;
    const char *failure_ = nullptr;
};

} // namespace perfattach
