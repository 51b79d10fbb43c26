// SPDX-License-Identifier: MIT
#pragma once

#include "profiler/sampled_code.hpp"
#include "runtimes/runtime.hpp"

namespace perfattach {

// Turns one queued sample into a Sample: unwinds it, and asks each runtime for its frames. The
// files that the result refers to stay open until the unwinder is destroyed.
class SampleUnwinder {
public:
    // What is the same for all samples of a profiler.
    struct Shared {
        Modules &modules;
        Budget &budget;
        std::span<const std::unique_ptr<Runtime>> runtimes;
        bool names_user_frames;
    };

    SampleUnwinder(const Shared &shared, ProcessFiles &process, QueuedSample &queued);

    // May throw ModuleBusy, which leaves the queued sample unchanged.
    Sample run();

private:
    perfattach_stack_end unwind_user_stack(std::vector<RawFrame> &frames, StackSwitch &cut_at);
    FrameWalker *walker_at(uint64_t address);
    std::unique_ptr<OtherStack> find_other_stack(std::span<const RawFrame> frames,
                                                 StackSwitch cut_at);
    std::vector<Frame> read_callers(OtherStack &other, size_t known);
    std::vector<Frame> user_frames(std::span<const RawFrame> raw);

    const Shared &shared_;
    QueuedSample &queued_;
    SampledCode code_;
    std::vector<OpenFiles::Pin> pins_;
    SampledThread thread_;
    std::set<std::shared_ptr<FrameWalker>> walkers_;
};

} // namespace perfattach
