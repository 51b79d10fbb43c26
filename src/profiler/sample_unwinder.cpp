// SPDX-License-Identifier: MIT
#include "profiler/sample_unwinder.hpp"

#include "kernel/clock.hpp"
#include "profiler/interrupted_stack.hpp"

namespace perfattach {
namespace {

void list_kernel_frames(const QueuedSample &queued, std::vector<Frame> &frames) {
    frames.clear();
    for (const uint64_t address : queued.sample.kernel) {
        Frame frame{FrameKind::kernel, nullptr, address, !frames.empty()};
        frame.region = region_at(queued.kernel_code, frame.code_address());
        frames.push_back(frame);
    }
    for (const std::shared_ptr<Region> &code : queued.named_kernel_code) {
        frames.push_back({FrameKind::kernel, code.get()});
    }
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

} // namespace

SampleUnwinder::SampleUnwinder(const Shared &shared, ProcessFiles &process)
    : shared_(shared), process_(process),
      code_(shared.modules, shared.budget, process,
            [this](uint64_t address) { return walker_at(address); }) {}

const Sample &SampleUnwinder::run(QueuedSample &queued) {
    const RawSample &raw = queued.sample;
    walkers_.clear();
    pins_.clear();
    process_.set_thread(raw.tid, queued.task.mount_namespace);
    code_.set_sample(queued);
    const SampledThread &thread = thread_.emplace(
        SampledThread{raw, process_, code_, pins_, *queued.regions,
                      [this](uint64_t address) { return code_.frame_for({address}); }});
    sample_.time = raw.time;
    sample_.values = raw.values;
    sample_.event = raw.event;
    sample_.wall = raw.wall;
    sample_.cut_at.reset();
    sample_.callers.clear();

    StackSwitch cut_at;
    sample_.end = unwind_user_stack(cut_at);
    if (raw.wall.role == WallClockPart::Role::preview) {
        return sample_;
    }
    // An OtherStack is read while its thread runs, so it says nothing of a wait.
    if (sample_.end == PERFATTACH_STACK_CUT_OTHER_STACK && raw.wall.state == state_running) {
        if (const std::unique_ptr<OtherStack> other = find_other_stack(cut_at)) {
            sample_.cut_at = other->point();
            read_callers(*other);
        }
    }
    list_kernel_frames(queued, kernel_);
    if (raw.precise_address) {
        use_precise_address(*raw.precise_address, kernel_, user_);
    }
    complete(user_, sample_.frames);
    if (Image &image = *process_.image();
        raw.shows_capture_need() && !user_.empty() && !image.needs_capture) {
        image.needs_capture = !raw.runtime_frames.empty();
        image.native_stacks++;
    }
    for (const std::unique_ptr<Runtime> &runtime : shared_.runtimes) {
        if (shared_.names_user_frames && !user_.empty()) {
            runtime->finish_stack(thread, sample_.frames, sample_.end);
        }
    }
    sample_.frames.insert(sample_.frames.begin(), kernel_.begin(), kernel_.end());
    sample_.annotations = queued.annotations;
    if (raw.pid != 0 && raw.wall.role != WallClockPart::Role::wait_ended) {
        for (const std::unique_ptr<Runtime> &runtime : shared_.runtimes) {
            runtime->annotate(thread, sample_.frames, sample_.annotations);
        }
    }
    std::swap(sample_.task, queued.task);
    return sample_;
}

perfattach_stack_end SampleUnwinder::unwind_user_stack(StackSwitch &cut_at) {
    const RawSample &raw = thread_->sample;
    user_.clear();
    if (!raw.has_registers() && raw.user.chain.empty()) {
        return raw.wall.lacks_user_stack ? PERFATTACH_STACK_UNSAMPLED : PERFATTACH_STACK_NO_USER;
    }
    shared_.modules.note_root(process_);
    const perfattach_stack_end end =
        raw.has_registers() ? unwind(raw.user, code_, user_, &cut_at)
                            : frame_pointer_stack(raw.user.chain, raw.chain_limit, code_, user_);
    code_.release_rules();
    process_.image()->has_only_managed_code = raw.has_registers() && code_.has_only_managed_code();
    shared_.modules.fit_rules();
    return end;
}

FrameWalker *SampleUnwinder::walker_at(uint64_t address) {
    for (const std::unique_ptr<Runtime> &runtime : shared_.runtimes) {
        if (std::shared_ptr<FrameWalker> walker = runtime->walker_at(*thread_, address)) {
            return walkers_.insert(std::move(walker)).first->get();
        }
    }
    return nullptr;
}

std::unique_ptr<OtherStack> SampleUnwinder::find_other_stack(StackSwitch cut_at) {
    if (!cut_at.is_managed) {
        return cut_at.sp != 0
                   ? std::make_unique<InterruptedStack>(*thread_, user_.back().address, cut_at.sp)
                   : nullptr;
    }
    for (const std::unique_ptr<Runtime> &runtime : shared_.runtimes) {
        if (auto stack = runtime->find_managed_stack(*thread_, user_, cut_at)) {
            return stack;
        }
    }
    return nullptr;
}

// Reads are rate-limited, as two in quick succession would count one call twice.
void SampleUnwinder::read_callers(OtherStack &other) {
    constexpr size_t most_bytes = 64 << 10;
    const uint64_t now = monotonic_now();
    const uint64_t owner = other.point().owner;
    auto &[last_owner, next_at] =
        process_.image()->other_stack_reads[owner / 8 % Image::read_slots];
    if (std::exchange(last_owner, owner) == owner && now < next_at) {
        return;
    }
    next_at = now + (second / 250);
    const auto state = other.read(most_bytes);
    std::vector<RawFrame> whole;
    if (state && unwind(*state, code_, whole) == PERFATTACH_STACK_COMPLETE) {
        complete(std::span(whole).subspan(std::min(user_.size(), whole.size())), sample_.callers);
    }
}

void SampleUnwinder::complete(std::span<const RawFrame> raw, std::vector<Frame> &frames) {
    // Unlock the rules, so that a runtime that reads a slow file does not block other workers.
    code_.release_rules();
    frames.clear();
    for (const RawFrame &frame : raw) {
        frames.push_back(code_.frame_for(
            shared_.names_user_frames ? frame : RawFrame{frame.address, frame.is_return}));
    }
    if (shared_.names_user_frames) {
        for (const std::unique_ptr<Runtime> &runtime : shared_.runtimes) {
            runtime->complete_frames(*thread_, frames);
        }
    }
}

} // namespace perfattach
