// SPDX-License-Identifier: MIT
#pragma once

#include "labels/label_log.hpp"
#include "labels/label_set.hpp"

#include <pthread.h>

#include <mutex>
#include <unordered_map>

namespace perfattach {

// This process's label sets, and which thread had which when. There is one, from the first set on
// until the process ends. Thread-safe.
class ThreadLabels {
public:
    // Null until a set has been opened.
    static ThreadLabels *find() { return instance.load(std::memory_order_acquire); }
    static ThreadLabels &find_or_make();

    ThreadLabels(const ThreadLabels &) = delete;
    ~ThreadLabels() { pthread_key_delete(key_); }

    uint64_t open(LabelSet labels);
    void close(uint64_t id) noexcept;
    // Gives the calling thread a set, and returns the one that it had.
    uint64_t apply(uint64_t id);

    Annotations at(pid_t tid, uint64_t time);
    // How often the log or the closed sets have been overwritten. at() reaches back about one lap.
    double laps() const;

private:
    struct Entry {
        LabelSet labels;
        bool is_closed = false;
        uint64_t closed_next = 0;

        size_t memory() const { return 128 + labels.bytes(); }
    };

    // Closed sets are kept for the samples that are still to be collected.
    static constexpr size_t most_closed_memory = 4 << 20;
    static inline constinit std::atomic<ThreadLabels *> instance = nullptr;

    ThreadLabels();
    LabelLog::Thread &add_calling_thread();

    LabelLog log_;
    // Not thread_local, whose first use in a thread allocates if the library was loaded by dlopen.
    // With glibc a key does too, but only if the host already has 32.
    pthread_key_t key_{};
    std::atomic<uint64_t> all_closed_memory_ = 0;
    std::atomic<uint64_t> refused_at_ = 0; // when a thread last found no room in the log

    std::mutex mutex_;
    std::unordered_map<uint64_t, Entry> sets_;
    uint64_t last_id_ = 0;
    uint64_t closed_first_ = 0;
    uint64_t closed_last_ = 0;
    size_t closed_memory_ = 0;
};

} // namespace perfattach
