// SPDX-License-Identifier: MIT
#pragma once

#include "profile/profile.hpp"
#include "profiler/procfs_view.hpp"
#include "profiler/sources/change_feed.hpp"
#include "stream/raw_sample.hpp"

#include <functional>

struct profiler_hints;

namespace perfattach {

// What a collector reads. One thread uses it at a time.
class SampleStream {
public:
    using Consumer = std::function<void(const RawSample &)>;

    virtual ~SampleStream() = default;

    // Passes the pending samples to `consume`, oldest first. The callback must not throw.
    virtual void drain(const Consumer &consume) = 0;
    // False if perf's task records would not cover the processes that are sampled. Each sample then
    // has a code version.
    virtual bool has_changes() = 0;
    // Returns the changes since the last call, in no order.
    virtual std::vector<Change> take_changes() = 0;
    // Follows CPU hotplug.
    virtual void refresh() = 0;
    // A hint that this sample's process needs only the top of its stacks copied.
    virtual void shorten_copies(const RawSample & /*sample*/) {}
    // A hint that the long waits of this sample's process should be previewed.
    virtual void preview_waits(const RawSample & /*sample*/) {}
    // Whether later samples of this sample's process may be `is_native_only`, until it maps other
    // code. If not, capture_for_runtimes() must follow after the drain.
    virtual void set_native(const RawSample & /*sample*/, bool /*is_native*/) {}
    virtual void capture_for_runtimes() {}
};

// The part of a source that follows threads while they wait, for a wall-clock profile. Its source
// drains it. Times are on CLOCK_MONOTONIC.
class WaitSource {
public:
    virtual ~WaitSource() = default;

    // Returns the time from which it follows the threads.
    virtual uint64_t start() = 0;
    // Has the next drain pass on each thread's totals up to `time`, and the waits that go on.
    void cut_at(uint64_t time) { cut_at_ = time; }
    virtual void stop() noexcept = 0;
    // Adds flags, and notes on what has been missed since the last call.
    virtual void describe(Profile &profile) = 0;

protected:
    std::optional<uint64_t> take_cut() { return std::exchange(cut_at_, std::nullopt); }

private:
    std::optional<uint64_t> cut_at_;
};

// A stream of samples from the kernel, and what a profiler needs to start, stop and account for it.
class SampleSource : public SampleStream {
public:
    // Totals since the open.
    struct Losses {
        uint64_t samples = 0; // that found the buffer full
        uint64_t accounted =
            0; // of the first event: those that caused an overflow, or are in an unfinished period
    };

    virtual perfattach_source kind() const = 0;
    virtual uint32_t stack_bytes() const = 0;
    // If that is less than was asked for, and more memory would lengthen it.
    virtual std::optional<Error> why_copy_is_short() const = 0;
    virtual size_t memory() const = 0;
    // How long samples may wait to be collected, if nothing wakes the collector.
    virtual std::chrono::milliseconds longest_wait() const = 0;

    // The sampling events, each a group of its own.
    virtual Set &set() = 0;
    // Which of the profiler's events one of the set's is.
    virtual size_t event_of(size_t index_in_set) const { return index_in_set; }
    // May be null.
    virtual ChangeFeed *change_feed() = 0;
    // Null unless the profile is of wall-clock time.
    virtual WaitSource *waits() = 0;
    virtual Losses losses() = 0;
    // Where runtimes say what to capture with a process's samples. Null if it captures nothing.
    virtual std::shared_ptr<profiler_hints> hints() { return nullptr; }
    virtual void set_namespaces(std::span<const uint64_t> /*ids*/) {}

    bool has_changes() final { return change_feed() != nullptr; }
    std::vector<Change> take_changes() final {
        return has_changes() ? change_feed()->take() : std::vector<Change>();
    }
};

// What a source is opened with. All of it outlives the source.
struct SourceContext {
    const Kernel &kernel;
    const ProfilerOptions &options;
    const ProcfsView &view;
    const Waker &waker; // of the collector
};

inline Error short_copy(uint32_t bytes, std::string_view remedy) {
    return {ENOMEM, PERFATTACH_REASON_LIMIT,
            "stacks were cut, as the buffers have room to copy only {} bytes of each; {}", bytes,
            remedy};
}

// How to get that much for ProfilerOptions::memory_for_samples().
inline std::string budget_remedy(uint64_t bytes) {
    return fmt::format("raise the memory budget to {} MiB", ((4 * bytes - 1) >> 20) + 1);
}

// Each throws if it cannot do what the options ask.
std::unique_ptr<SampleSource> open_bpf_source(const SourceContext &context);
std::unique_ptr<SampleSource> open_ring_source(const SourceContext &context);

} // namespace perfattach
