// SPDX-License-Identifier: MIT
#pragma once

#include "labels/label_set.hpp"
#include "process/frame.hpp"
#include "process/open_files.hpp"
#include "runtimes/other_stack.hpp"

struct profiler_hints;

namespace perfattach {

// What runtimes are made with. What it refers to outlives them.
struct RuntimeContext {
    const Kernel &kernel;
    OpenFiles &files;
    Budget &budget;
    bool wants_labels = false;
    std::shared_ptr<profiler_hints> hints; // null unless BPF captures with the samples
};

// One sample, while it is being resolved.
struct SampledThread {
    const RawSample &sample;
    ProcessFiles &process;
    CodeMap &code;
    // These keep name sources open until the sample has reached its sink.
    std::vector<OpenFiles::Pin> &pins;
    // What the process had mapped as code. The symbolizer gives neither of these.
    std::span<const std::shared_ptr<Region>> regions;
    // Returns the frame for an address, which has a source only if it is in a binary.
    std::function<Frame(uint64_t address)> frame_at;
};

// What a language runtime adds to the samples of one profiler. It is called for every sample of
// every process. Workers call it concurrently, but never for the same process; its state for a
// process goes in Image::runtime_state().
class Runtime {
public:
    virtual ~Runtime() = default;

    // Called before sampling starts, for the process that is the profiler's target.
    virtual void prepare(ProcessFiles & /*process*/) {}

    // May add what the program says about the sample, whose frames are complete.
    virtual void annotate(const SampledThread & /*thread*/, std::span<const Frame> /*frames*/,
                          Annotations & /*annotations*/) {}

    // Returns the walker of the code at an address that is in no binary, if that is this
    // runtime's. It is kept until the sample is done, and no longer.
    virtual std::shared_ptr<FrameWalker> walker_at(const SampledThread & /*thread*/,
                                                   uint64_t /*address*/) {
        return nullptr;
    }

    // `frames` are some user frames, leaf first. May set their kind and name source.
    virtual void complete_frames(const SampledThread & /*thread*/,
                                 std::vector<Frame> & /*frames*/) {}

    // Called once for each sample, with all its user frames. May put others among them.
    virtual void finish_stack(const SampledThread & /*thread*/, std::vector<Frame> & /*frames*/,
                              perfattach_stack_end & /*end*/) {}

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

    // Says what the samples since the last call have lacked. Any thread may call it.
    virtual void add_notes(std::vector<Error> & /*notes*/) {}
};

// One of each runtime.
std::vector<std::unique_ptr<Runtime>> make_runtimes(const RuntimeContext &context);

} // namespace perfattach
