// SPDX-License-Identifier: MIT
#include "unit/replay.hpp"

#include "kernel/clock.hpp"
#include "profiler/sinks/stack_table.hpp"

namespace unit {
namespace {

ProfilerOptions options_with(uint64_t memory) {
    return ProfilerOptions::from(Kernel::real(), {.memory_budget = memory});
}

} // namespace

Replay::Replay(ProfilerOptions options, ProcfsView view, size_t buffer_memory)
    : options_(std::move(options)), view_(std::move(view)),
      resolver_(
          new SampleResolver(options_, view_.kernel, buffer_memory,
                             [](Budget &budget) { return std::make_unique<StackTable>(budget); })),
      collector_(options_, view_, *this, *resolver_) {
    collector_.begin();
}

Replay::Replay(uint64_t memory)
    : Replay(options_with(memory), ProcfsView::open(Kernel::real(), options_with(memory)),
             options_with(memory).memory_for_samples()) {
    resolver_->set_running(true);
}

void Replay::add(Change change) {
    change.time = monotonic_now();
    changes_.push_back(std::move(change));
}

void Replay::drain(const Consumer &consume) {
    std::ranges::for_each(samples_, consume);
    samples_.clear();
}

Profile Replay::take() {
    collect();
    Profile profile{.event = "cpu-clock", .unit = "ns", .notes = collector_.take_notes()};
    profile.value_types = value_types_for(profile.event, profile.unit, false);
    KernelSymbols symbols(view_.kernel);
    resolver_->cut();
    SampleResolver::Taken taken = resolver_->take();
    resolver_->write(taken, {symbols, false}, profile);
    return profile;
}

Extent own_code() {
    const auto here = reinterpret_cast<uintptr_t>(&own_code);
    Extent found;
    for_each_mapping("/proc/self/maps", [&](MapsLine &line) {
        found = line.extent;
        return found.limit <= here;
    });
    return found;
}

} // namespace unit
