// SPDX-License-Identifier: MIT
#pragma once

#include "kernel/host/threads.hpp"
#include "process/image.hpp"
#include "process/region.hpp"
#include "profiler/sample.hpp"
#include "stream/raw_sample.hpp"

#include <condition_variable>
#include <list>
#include <map>

namespace perfattach {

// A sample that has left the kernel's buffer, with what its process had mapped at its time.
struct QueuedSample {
    RawSample sample;
    std::vector<uint64_t> data;
    Task task;
    std::shared_ptr<const Regions> regions;
    Regions kernel_code; // those of its kernel frames that are in BPF programs and the like
    uint64_t queued_at = 0;

    size_t memory() const { return sizeof *this + 256 + (data.capacity() * sizeof(uint64_t)); }
};

// The threads that read other people's files, and the samples that wait for them.
//
// They share a descriptor table that is not the host's. One works at a time, and each process has a
// queue of its own. If one is held up, as by a slow file, the next goes on with the other
// processes.
class Workers {
    struct ProcessQueue;

public:
    // One worker's time with one process's samples.
    class Batch {
    public:
        const std::shared_ptr<Image> &image() const;
        // Is done with the last one. Null when the turn is over.
        QueuedSample *next();
        // Leaves the last one for a later turn, and ends this one.
        void postpone();

    private:
        friend class Workers;
        Batch(Workers &workers, ProcessQueue &queue, uint64_t &busy_since)
            : workers_(workers), queue_(queue), busy_since_(busy_since), began_(busy_since) {}

        Workers &workers_;
        ProcessQueue &queue_;
        uint64_t &busy_since_;
        uint64_t began_;
    };

    // None of these may throw.
    struct Callbacks {
        std::function<void(Batch &)> resolve;
        std::function<bool()> evict;  // twice a second after any work, until it gives false
        std::function<void()> finish; // when all else has ended
    };

    Workers(Callbacks callbacks, size_t memory);
    Workers(const Workers &) = delete;

    // False if a worker is stuck. Then nothing that it uses may ever be destroyed.
    bool stop() noexcept;

    // It waits for room, unless some queue is not being worked off; that one's samples are dropped.
    void add(const std::shared_ptr<Image> &image, QueuedSample sample);
    // Call it after adding.
    void wake();
    // Waits for the samples so far, for as long as any of them gets done within `patience`. If
    // `drops_rest`, those that are left are dropped.
    void flush(uint64_t timeout, bool drops_rest);
    // Has a worker do it, and waits for so long. False if it is still at it.
    bool run(std::function<void()> job, uint64_t timeout);

    // Since the last call, if `resets`.
    uint64_t dropped(bool resets);
    size_t memory();

private:
    struct ProcessQueue {
        std::shared_ptr<Image> image;
        std::deque<QueuedSample> samples;
        std::optional<QueuedSample> current;
        size_t bytes = 0;
        bool is_taken = false;
        uint64_t wait_until = 0;

        uint64_t oldest() const;
    };
    struct Job {
        std::function<void()> work;
        bool is_done = false;
        std::exception_ptr failure;
    };

    void add_thread();
    void work(uint64_t &busy_since);
    bool do_some_work(uint64_t &busy_since, std::unique_lock<std::mutex> &lock);
    void run_batch(ProcessQueue &queue, uint64_t &busy_since, std::unique_lock<std::mutex> &lock);
    void drop_newest(ProcessQueue &queue);

    const Callbacks callbacks_;
    const size_t most_bytes_;
    std::mutex mutex_;
    std::condition_variable work_waits_;
    std::condition_variable work_done_;
    std::list<ProcessQueue> queues_; // in the order of their next turns
    std::map<const Image *, std::list<ProcessQueue>::iterator> queues_by_image_;
    std::deque<std::shared_ptr<Job>> jobs_;
    size_t bytes_ = 0;
    uint64_t dropped_ = 0;
    uint64_t evict_at_ = 0; // 0 is never
    bool is_evicting_ = false;
    bool has_worked_ = false; // since tidying began
    bool quit_ = false;
    size_t running_ = 0;
    size_t idle_ = 0;
    std::list<uint64_t> busy_since_; // for each thread: when it began its sample, or 0
    std::list<Thread> threads_;
};

} // namespace perfattach
