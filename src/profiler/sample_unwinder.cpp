// SPDX-License-Identifier: MIT
#include "profiler/sample_unwinder.hpp"

#include "binary/binary.hpp"
#include "kernel/clock.hpp"
#include "profiler/interrupted_stack.hpp"

namespace perfattach {
namespace {

std::vector<Frame> kernel_frames(const QueuedSample &queued) {
    std::vector<Frame> frames;
    frames.reserve(queued.sample.kernel.size());
    for (const uint64_t address : queued.sample.kernel) {
        Frame frame{FrameKind::kernel, nullptr, address, !frames.empty()};
        frame.region = region_at(queued.kernel_code, frame.code_address());
        frames.push_back(frame);
    }
    for (const std::shared_ptr<Region> &code : queued.named_kernel_code) {
        frames.push_back({FrameKind::kernel, code.get()});
    }
    return frames;
}

// A precise event happened a few instructions before the interrupt, perhaps still in user mode.
void use_precise_address(uint64_t address, std::vector<Frame> &kernel,
                         std::vector<RawFrame> &user) {
    if (static_cast<int64_t>(address) < 0 && !kernel.empty()) {
        kernel.front().address = address;
    } else if (static_cast<int64_t>(address) > 0 && !user.empty()) {
        kernel.clear();
        user.front().address = address;
    }
}

bool needs_capture(std::span<const Frame> frames) {
    const NameSource *previous = nullptr;
    return std::ranges::any_of(frames, [&](const Frame &frame) {
        const bool is_next = std::exchange(previous, frame.source) != frame.source && frame.source;
        const Binary *binary = is_next ? frame.source->as_binary() : nullptr;
        return binary && binary->facts<CaptureNeed>().exists;
    });
}

} // namespace

SampleUnwinder::SampleUnwinder(const Shared &shared, ProcessFiles &process, QueuedSample &queued)
    : shared_(shared), queued_(queued),
      code_(shared.modules, shared.budget, process, queued,
            [this](uint64_t address) { return walker_at(address); }),
      thread_{queued.sample,   process,
              code_,           pins_,
              *queued.regions, [this](uint64_t address) { return code_.frame_for({address}); }} {
    process.set_thread(queued.sample.tid, queued.task.mount_namespace);
}

Sample SampleUnwinder::run() {
    const RawSample &raw = queued_.sample;
    Sample sample{.time = raw.time, .values = raw.values, .event = raw.event, .wall = raw.wall};
    std::vector<RawFrame> user;
    StackSwitch cut_at;
    sample.end = unwind_user_stack(user, cut_at);
    if (raw.wall.role == WallClockPart::Role::preview) {
        return sample;
    }
    // An OtherStack is read while its thread runs, so it says nothing of a wait.
    if (sample.end == PERFATTACH_STACK_CUT_OTHER_STACK && raw.wall.state == state_running) {
        if (const std::unique_ptr<OtherStack> other = find_other_stack(user, cut_at)) {
            sample.cut_at = other->point();
            sample.callers = read_callers(*other, user.size());
        }
    }
    std::vector<Frame> kernel = kernel_frames(queued_);
    if (raw.precise_address) {
        use_precise_address(*raw.precise_address, kernel, user);
    }
    sample.frames = user_frames(user);
    if (Image &image = *thread_.process.image(); raw.code_version &&
                                                 (raw.has_registers() || raw.is_native_only) &&
                                                 !user.empty() && !image.needs_capture) {
        image.needs_capture = !raw.runtime_frames.empty() || needs_capture(sample.frames);
        image.native_stacks++;
    }
    for (const std::unique_ptr<Runtime> &runtime : shared_.runtimes) {
        if (shared_.names_user_frames && !user.empty()) {
            runtime->finish_stack(thread_, sample.frames, sample.end);
        }
    }
    sample.frames.insert(sample.frames.begin(), kernel.begin(), kernel.end());
    sample.annotations = queued_.annotations;
    if (raw.pid != 0 && raw.wall.role != WallClockPart::Role::wait_ended) {
        for (const std::unique_ptr<Runtime> &runtime : shared_.runtimes) {
            runtime->annotate(thread_, sample.frames, sample.annotations);
        }
    }
    sample.task = std::move(queued_.task);
    return sample;
}

perfattach_stack_end SampleUnwinder::unwind_user_stack(std::vector<RawFrame> &frames,
                                                       StackSwitch &cut_at) {
    const RawSample &raw = queued_.sample;
    if (!raw.has_registers() && raw.user.chain.empty()) {
        return raw.wall.lacks_user_stack ? PERFATTACH_STACK_UNSAMPLED : PERFATTACH_STACK_NO_USER;
    }
    constexpr size_t usual_depth = 32;
    frames.reserve(usual_depth);
    shared_.modules.note_root(thread_.process);
    const perfattach_stack_end end =
        raw.has_registers() ? unwind(raw.user, code_, frames, &cut_at)
                            : frame_pointer_stack(raw.user.chain, raw.chain_limit, code_, frames);
    code_.release_rules();
    thread_.process.image()->has_only_managed_code =
        raw.has_registers() && code_.has_only_managed_code();
    shared_.modules.fit_rules();
    return end;
}

FrameWalker *SampleUnwinder::walker_at(uint64_t address) {
    for (const std::unique_ptr<Runtime> &runtime : shared_.runtimes) {
        if (std::shared_ptr<FrameWalker> walker = runtime->walker_at(thread_, address)) {
            return walkers_.insert(std::move(walker)).first->get();
        }
    }
    return nullptr;
}

std::unique_ptr<OtherStack> SampleUnwinder::find_other_stack(std::span<const RawFrame> frames,
                                                             StackSwitch cut_at) {
    if (!cut_at.is_managed) {
        return cut_at.sp != 0
                   ? std::make_unique<InterruptedStack>(thread_, frames.back().address, cut_at.sp)
                   : nullptr;
    }
    for (const std::unique_ptr<Runtime> &runtime : shared_.runtimes) {
        if (auto stack = runtime->find_managed_stack(thread_, frames, cut_at)) {
            return stack;
        }
    }
    return nullptr;
}

// Returns the frames after the first `known`, or an empty vector. Reads are rate-limited, as two in
// quick succession would count one call twice.
std::vector<Frame> SampleUnwinder::read_callers(OtherStack &other, size_t known) {
    constexpr size_t most_bytes = 64 << 10;
    const uint64_t now = monotonic_now();
    const uint64_t owner = other.point().owner;
    auto &[last_owner, next_at] =
        thread_.process.image()->other_stack_reads[owner / 8 % Image::read_slots];
    if (std::exchange(last_owner, owner) == owner && now < next_at) {
        return {};
    }
    next_at = now + (second / 250);
    const auto state = other.read(most_bytes);
    std::vector<RawFrame> whole;
    if (!state || unwind(*state, code_, whole) != PERFATTACH_STACK_COMPLETE) {
        return {};
    }
    return user_frames(std::span(whole).subspan(std::min(known, whole.size())));
}

std::vector<Frame> SampleUnwinder::user_frames(std::span<const RawFrame> raw) {
    // Unlock the rules, so that a runtime that reads a slow file does not block other workers.
    code_.release_rules();
    std::vector<Frame> frames;
    frames.reserve(raw.size() + queued_.sample.kernel.size());
    for (const RawFrame &frame : raw) {
        frames.push_back(code_.frame_for(
            shared_.names_user_frames ? frame : RawFrame{frame.address, frame.is_return}));
    }
    if (shared_.names_user_frames) {
        for (const std::unique_ptr<Runtime> &runtime : shared_.runtimes) {
            runtime->complete_frames(thread_, frames);
        }
    }
    return frames;
}

} // namespace perfattach
