// SPDX-License-Identifier: MIT
#pragma once

#include "kernel/host/threads.hpp"
#include "process/image.hpp"
#include "process/region.hpp"
#include "profiler/sample.hpp"
#include "stream/raw_sample.hpp"

#include <condition_variable>
#include <list>
#include <unordered_map>

namespace perfattach {

// A sample that has left the kernel's buffer, with what its process had mapped at its time.
struct QueuedSample {
    RawSample sample;
    std::vector<uint64_t> data;
    Task task;
    std::shared_ptr<const Regions> regions;
    Regions kernel_code; // the regions of kernel frames in run-time code, such as BPF programs
    Regions named_kernel_code; // one for each of the sample's `kernel_names`
    Annotations annotations;
    uint64_t queued_at = 0;
    size_t queued_bytes = 0;

    // Keeps only the memory of `data` and `task`, for the next sample.
    void clear() {
        regions.reset();
        kernel_code.clear();
        named_kernel_code.clear();
        annotations = {};
    }
    // What is lost if it is dropped.
    uint64_t samples() const { return sample.wall.role == WallClockPart::Role::preview ? 0 : 1; }
    size_t memory() const {
        return sizeof *this + (256 * (1 + named_kernel_code.size())) +
               (data.capacity() * sizeof(uint64_t)) + annotations.labels.bytes();
    }
};

// The threads that read other programs' files, and the samples that wait for them.
//
// The threads share a file descriptor table that is not the host's. Each process has its own queue.
// One worker runs at a time; if it blocks, as on a slow file, another continues with the other
// processes.
class Workers {
    struct ProcessQueue;

public:
    // A sample is large, so it is built in its node, which then moves from list to list.
    using Samples = std::list<QueuedSample>;

    // A time slice in which one worker resolves one process's samples.
    class Batch {
    public:
        const std::shared_ptr<Image> &image() const;
        // Ends the previous sample and returns the next, or null when the batch is over.
        QueuedSample *next();
        // Leaves the current sample for a later batch, and ends this batch.
        void postpone();

    private:
        friend class Workers;
        Batch(Workers &workers, ProcessQueue &queue, uint64_t &busy_since)
            : workers_(workers), queue_(queue), busy_since_(busy_since), began_(busy_since) {}

        Workers &workers_;
        ProcessQueue &queue_;
        uint64_t &busy_since_;
        uint64_t began_;
        QueuedSample *last_ = nullptr; // that next() has returned
    };

    // None of these may throw.
    struct Callbacks {
        std::function<void(Batch &)> resolve;
        std::function<bool()> evict;  // twice a second after any work, until it returns false
        std::function<void()> finish; // called by the last worker to exit
    };

    Workers(Callbacks callbacks, size_t memory);
    Workers(const Workers &) = delete;

    // Returns false if a worker is stuck. Nothing that the worker uses may then be destroyed.
    bool stop() noexcept;

    // Takes one sample. Waits for room. If the longest queue is stalled, drops its samples or this
    // one instead. May leave a used sample in `one`, which saves the next its allocations.
    void add(const std::shared_ptr<Image> &image, Samples &one);
    // Call after add(). Returns false if it leaves the samples, as they are few and not yet due.
    bool wake(bool is_due = true);
    // Waits for the samples queued so far, as long as there is progress within each `timeout`. If
    // `drops_rest`, drops those that are left.
    void flush(uint64_t timeout, bool drops_rest);
    // Runs `job` on a worker, and waits up to `timeout`. Returns false if it has not finished.
    bool run(std::function<void()> job, uint64_t timeout);

    // The number of dropped samples. If `resets`, the count restarts from 0.
    uint64_t dropped(bool resets);
    size_t memory();

private:
    struct ProcessQueue {
        std::shared_ptr<Image> image;
        Samples samples;
        Samples current; // the one that a worker has taken, if any
        size_t bytes = 0;
        bool is_taken = false;
        uint64_t wait_until = 0;

        uint64_t oldest() const;
    };
    struct Worker {
        uint64_t busy_since = 0; // when it began its sample, or 0
        bool is_asleep = false;
        std::condition_variable work_waits;
    };
    struct Job {
        std::function<void()> work;
        bool is_done = false;
        std::exception_ptr failure;
    };

    void add_thread();
    void wake_one();
    void work(Worker &worker);
    bool do_some_work(uint64_t &busy_since, std::unique_lock<std::mutex> &lock);
    void run_batch(ProcessQueue &queue, uint64_t &busy_since, std::unique_lock<std::mutex> &lock);
    void drop_newest(ProcessQueue &queue);
    // The longest queue, if it is stalled; or null.
    ProcessQueue *find_stalled();

    const Callbacks callbacks_;
    const size_t most_bytes_;
    const size_t usual_bytes_; // that are worth waking a worker, and are kept for reuse
    std::mutex mutex_;
    std::condition_variable work_done_;
    std::list<ProcessQueue> queues_; // in round-robin order
    std::unordered_map<const Image *, std::list<ProcessQueue>::iterator> queues_by_image_;
    std::deque<std::shared_ptr<Job>> jobs_;
    size_t bytes_ = 0;
    Samples used_;
    size_t used_bytes_ = 0;
    uint64_t dropped_ = 0;
    uint64_t stall_search_at_ = 0;
    uint64_t evict_at_ = 0; // 0 is never
    bool is_evicting_ = false;
    bool has_worked_ = false; // since the last eviction began
    bool quit_ = false;
    size_t running_ = 0;
    size_t idle_ = 0;
    std::list<Worker> workers_;
    std::list<Thread> threads_;
};

} // namespace perfattach
