// SPDX-License-Identifier: MIT
#pragma once

#include "process/kernel_symbols.hpp"
#include "profile/profile.hpp"
#include "profiler/sample.hpp"

namespace perfattach {

// The frames that a sink wants one source to name.
struct WantedNames {
    std::shared_ptr<NameSource> source;
    std::shared_ptr<NameList> names;
};

// How to name frames in the kernel.
struct KernelNaming {
    KernelSymbols &symbols;
    bool keeps_addresses;
};

// Keeps the samples of one profile, within the budget. One thread uses it at a time.
class SampleSink {
public:
    virtual ~SampleSink() = default;

    // A sample that does not fit is counted as lost.
    virtual void add(const Sample &sample) noexcept = 0;
    // Shrinks to its share of the budget, which is what the rest of the profiler leaves.
    virtual void fit() = 0;
    virtual uint64_t reported() const = 0;
    virtual uint64_t lost() const = 0;

    // A take calls finish(), has the sources name the wanted frames, and calls write_to(), each
    // once.
    virtual std::vector<WantedNames> finish() = 0;
    // Writes the stacks, and all that they refer to, to `profile`.
    virtual void write_to(Profile &profile, KernelNaming kernel) = 0;
};

using SinkFactory = std::function<std::unique_ptr<SampleSink>(Budget &budget)>;

} // namespace perfattach
