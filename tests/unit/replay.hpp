// SPDX-License-Identifier: MIT
// The profiler's stages after its source, on samples that a test or a benchmark supplies.
#pragma once

#include "profiler/collector.hpp"

namespace unit {

using namespace perfattach;

class Replay final : private SampleStream {
public:
    Replay(ProfilerOptions options, ProcfsView view, size_t buffer_memory);
    // Of this machine, while it runs.
    explicit Replay(uint64_t memory);

    // It happens now.
    void add(Change change);
    // Its bytes must last until the next collect().
    void add(const RawSample &sample) { samples_.push_back(sample); }
    void collect() { collector_.collect(); }
    void wait_for_workers() { resolver_->progress(); }
    // Waits for the workers, and names the frames.
    Profile take();

    bool gives_changes = true;

private:
    void drain(const Consumer &consume) override;
    bool has_changes() override { return gives_changes; }
    std::vector<Change> take_changes() override { return std::exchange(changes_, {}); }
    void refresh() override {}

    std::vector<Change> changes_;
    std::vector<RawSample> samples_;
    ProfilerOptions options_;
    ProcfsView view_;
    SampleResolver::Owner resolver_;
    Collector collector_;
};

// The mapping of this program's code.
Extent own_code();

} // namespace unit
