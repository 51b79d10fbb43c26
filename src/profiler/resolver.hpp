// SPDX-License-Identifier: MIT
#pragma once

#include "profiler/options.hpp"
#include "profiler/sample_unwinder.hpp"
#include "profiler/sinks/sink.hpp"

namespace perfattach {

// Unwinds queued samples, passes them to a sink, and names their frames, all on its workers.
// Thread-safe.
class SampleResolver {
public:
    // Leaks the resolver if a worker is stuck on a file. Also leaks it in a forked child, where
    // closing the workers' file descriptors would close the child's own.
    struct Close {
        void operator()(SampleResolver *resolver) const;
    };
    using Owner = std::unique_ptr<SampleResolver, Close>;

    // What has been counted since the last take.
    struct Taken {
        std::unique_ptr<SampleSink> sink;
        uint64_t lost_memory = 0; // besides those of the sink
        uint64_t lost_otherwise = 0;
        std::vector<Error> notes;
    };

    struct Progress {
        uint64_t reported;
        uint64_t lost;
        size_t memory;
    };

    // `buffer_memory` is what the source takes of the budget. `hints` is the source's, or null.
    SampleResolver(const ProfilerOptions &options, const Kernel &kernel, size_t buffer_memory,
                   SinkFactory make_sink, std::shared_ptr<profiler_hints> hints = {});

    Budget &budget() { return budget_; }
    Workers &workers() { return workers_; }

    // For a sample with no stack. It skips the queue, where it could be dropped.
    void add_totals(const Sample &totals);
    // Counts a sample that could not be queued or resolved, with the cause.
    void lose(const std::exception &cause) noexcept;
    void lose_to_memory(uint64_t samples) { lost_memory_ += samples; }
    // Readies the runtimes for a process's first sample. Keeps its root directory open, for
    // children that exit before their first sample is resolved.
    void prepare(const std::shared_ptr<Image> &image, pid_t tid, uint64_t mount_namespace);
    // While the profiler is stopped, files are closed sooner.
    void set_running(bool is_running) { is_running_ = is_running; }
    // How long samples may wait to be collected, given the sampling period. Usually unlimited.
    std::chrono::milliseconds longest_wait(std::chrono::milliseconds period) const;

    Progress progress();
    // Samples that are queued from now on belong to the take after the next.
    void cut();
    // Waits for the samples from before the cut.
    Taken take();
    // Names the frames in `taken`, and writes its stacks, losses and notes to `profile`.
    void write(Taken &taken, KernelNaming kernel, Profile &profile);

private:
    void resolve(Workers::Batch &batch) noexcept;
    void add(const Sample &sample, uint64_t queued_at);
    void name_frames(SampleSink &sink, std::vector<Error> &notes);
    bool evict_unused() noexcept;

    ProcessMark owner_;
    const Kernel kernel_;
    const SinkFactory make_sink_;
    Budget budget_;
    Modules modules_;
    const std::vector<std::unique_ptr<Runtime>> runtimes_;
    const SampleUnwinder::Shared unwinding_;
    std::atomic<bool> is_running_ = false;
    std::atomic<uint64_t> collect_soon_until_ = 0;
    std::atomic<uint64_t> lost_memory_ = 0;

    std::mutex mutex_;
    std::unique_ptr<SampleSink> sink_;
    std::unique_ptr<SampleSink> sink_before_cut_;
    uint64_t cut_at_ = 0;
    uint64_t lost_otherwise_ = 0;
    std::optional<Error> failure_;

    Workers workers_;
};

} // namespace perfattach
