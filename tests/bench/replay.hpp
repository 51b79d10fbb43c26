// SPDX-License-Identifier: MIT
// The profiler's stages after its source, on samples that a benchmark supplies.
#pragma once

#include "profiler/collector.hpp"

namespace bench {

using namespace perfattach;

class Replay final : private SampleStream {
public:
    explicit Replay(uint64_t memory);

    /// Each happens now. A sample's bytes must last until the next collect().
    void add(Change change);
    void add(RawSample sample);
    void collect() { collector_.collect(); }
    /// Waits for the workers, and names the frames.
    Profile take();

private:
    void drain(const Consumer &consume) override;
    bool has_changes() override { return true; }
    std::vector<Change> take_changes() override { return std::exchange(changes_, {}); }
    void refresh() override {}

    std::vector<Change> changes_;
    std::vector<RawSample> samples_;
    ProfilerOptions options_;
    ProcfsView view_;
    SampleResolver::Owner resolver_;
    Collector collector_;
};

/// In nanoseconds, of all threads.
uint64_t process_cpu_time();

} // namespace bench
