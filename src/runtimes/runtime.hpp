// SPDX-License-Identifier: MIT
#pragma once

#include "process/frame.hpp"
#include "process/open_files.hpp"
#include "runtimes/other_stack.hpp"

namespace perfattach {

// One sample, while it is being resolved.
struct SampledThread {
    const RawSample &sample;
    ProcessFiles &process;
    CodeMap &code;
    // These keep name sources open until the sample has reached its sink.
    std::vector<OpenFiles::Pin> &pins;
};

// What a language runtime adds to the samples of one profiler. It is called for every sample of
// every process. Workers call it concurrently, but never for the same process; its state for a
// process goes in Image::runtime_state().
class Runtime {
public:
    virtual ~Runtime() = default;

    // `frames` are the user frames, leaf first. May set their kind and name source, or insert more.
    virtual void complete_frames(const SampledThread & /*thread*/,
                                 std::vector<Frame> & /*frames*/) {}

    // For a stack that was cut where managed code called native code. Returns null unless that is
    // this runtime's code, and the sample shows where its stack is.
    virtual std::unique_ptr<OtherStack> find_managed_stack(const SampledThread & /*thread*/,
                                                           std::span<const RawFrame> /*frames*/,
                                                           StackSwitch /*cut_at*/) {
        return nullptr;
    }

    // Whether it reads something that changes, and so needs samples soon after they are taken. Any
    // thread may call it.
    virtual bool needs_samples_soon() const { return false; }
};

// One of each runtime. `files` outlives them.
std::vector<std::unique_ptr<Runtime>> make_runtimes(const Kernel &kernel, OpenFiles &files);

} // namespace perfattach
