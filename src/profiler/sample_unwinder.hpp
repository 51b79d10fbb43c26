// SPDX-License-Identifier: MIT
#pragma once

#include "profiler/sampled_code.hpp"
#include "runtimes/runtime.hpp"

namespace perfattach {

// Turns a batch of one process's queued samples into Samples: unwinds each, and asks the runtimes
// for their frames.
class SampleUnwinder {
public:
    // What is the same for all samples of a profiler.
    struct Shared {
        Modules &modules;
        Budget &budget;
        std::span<const std::unique_ptr<Runtime>> runtimes;
        bool names_user_frames;
    };

    SampleUnwinder(const Shared &shared, ProcessFiles &process);

    // The result and the files that it refers to last until the next call. May throw ModuleBusy,
    // which leaves the queued sample unchanged.
    const Sample &run(QueuedSample &queued);

private:
    perfattach_stack_end unwind_user_stack(StackSwitch &cut_at);
    FrameWalker *walker_at(uint64_t address);
    std::unique_ptr<OtherStack> find_other_stack(StackSwitch cut_at);
    void read_callers(OtherStack &other);
    void complete(std::span<const RawFrame> raw, std::vector<Frame> &frames);

    const Shared &shared_;
    ProcessFiles &process_;
    SampledCode code_;
    std::vector<OpenFiles::Pin> pins_;
    std::optional<SampledThread> thread_;
    std::set<std::shared_ptr<FrameWalker>> walkers_;
    // Members, so that each sample reuses their memory.
    std::vector<RawFrame> user_;
    std::vector<Frame> kernel_;
    Sample sample_;
};

} // namespace perfattach
