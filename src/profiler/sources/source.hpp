// SPDX-License-Identifier: MIT
#pragma once

#include "profiler/sources/change_feed.hpp"
#include "stream/raw_sample.hpp"
#include "profiler/procfs_view.hpp"

#include <functional>

namespace perfattach {

// Where samples come from. One thread uses it at a time.
class SampleSource {
public:
    // All since the open.
    struct Losses {
        uint64_t samples = 0;   // that found the buffer full
        uint64_t accounted = 0; // the events that led to a firing, or are still within a period
    };
    using Sink = std::function<void(const Sample &)>;

    virtual ~SampleSource() = default;

    virtual perfattach_source kind() const = 0;
    virtual uint32_t stack_bytes() const = 0;
    virtual size_t memory() const = 0;
    // How long samples may wait, if the doorbell does not ring.
    virtual std::chrono::milliseconds timeout() const = 0;

    // The sampling event.
    virtual Set &set() = 0;
    // Null if perf's records would not speak of the processes that are sampled.
    virtual ChangeFeed *changes() = 0;

    // Passes on the samples that are waiting, oldest first. The sink does not throw.
    virtual void drain(const Sink &sink) = 0;
    // Follows CPU hotplug.
    virtual void refresh() = 0;
    virtual Losses losses() = 0;

    // A hint that this sample's process needs no more than the top of its stack copied.
    virtual void shorten_copies(const Sample & /*sample*/) {}
    virtual void set_namespaces(std::span<const uint64_t> /*ids*/) {}
};

// Each throws if it cannot do what the options ask.
std::unique_ptr<SampleSource> open_bpf_source(const ProfilerOptions &options, const ProcfsView &view,
                                              const Waker &waker);
std::unique_ptr<SampleSource> open_ring_source(const ProfilerOptions &options,
                                               const ProcfsView &view, const Waker &waker);

} // namespace perfattach
