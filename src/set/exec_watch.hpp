// SPDX-License-Identifier: MIT
#pragma once

// The kernel removes a task's events when it execs a file that makes it undumpable, and their
// counts silently stop. The task's records show this: an exec followed by an exit, with no mmap
// between.

#include "kernel/host/waker.hpp"
#include "kernel/kernel.hpp"
#include "kernel/perf/event_page.hpp"
#include "kernel/perf/ring_buffer.hpp"

#include <functional>
#include <map>
#include <set>

namespace perfattach {

// Watches one thread. Its ring overwrites old records, so it needs no draining.
class ThreadWatch {
public:
    // Converts to false if the thread has exited, or there is no locked memory for the ring.
    ThreadWatch(const Kernel &kernel, pid_t thread);

    explicit operator bool() const { return ring_ != nullptr; }
    bool lacks_memory() const { return event_ && !ring_; }
    bool has_ended() const { return has_hung_up(event_); }
    // Makes no syscall.
    bool was_cut_off() const;

private:
    Fd event_;
    EventMapping ring_;
};

// What has happened to one thread of a family.
struct ThreadChange {
    enum Kind : uint8_t { started, renamed, ran_exec, ended } kind;
    pid_t pid;
    pid_t tid;
    pid_t creator = 0;           // the thread that started it
    std::array<char, 16> name{}; // the new one
};

// Watches some threads and all their descendants. An inherited event can have a ring only if it is
// bound to a CPU, so this needs a file descriptor for each thread and CPU.
class FamilyWatch {
public:
    using Observer = std::function<void(const ThreadChange &)>;

    // The waker, if any, wakes when drain() is due: with an observer, at every record. Without
    // one, a family that would take many of the process's file descriptors is not watched.
    FamilyWatch(const Kernel &kernel, std::span<const pid_t> threads, const Waker *waker,
                Observer observer = {});

    static size_t fds_needed(const Kernel &kernel, size_t threads);

    // Allocates and makes syscalls only if there are records.
    void drain();

    bool was_cut_off() const { return was_cut_off_; }
    // Why was_cut_off() is unreliable, or null.
    const char *failure() const { return failure_; }
    // The live threads, including orphans, with their pids where known.
    const std::map<pid_t, pid_t> &threads() const { return threads_; }

private:
    void open(const Kernel &kernel, const Waker *waker);
    void apply(const RingBuffer &ring);

    Observer observer_;
    std::vector<Fd> events_;
    std::vector<RingBuffer> rings_;
    std::map<pid_t, pid_t> threads_;
    std::set<pid_t> in_exec_;
    bool was_cut_off_ = false;
    const char *failure_ = nullptr;
};

} // namespace perfattach
