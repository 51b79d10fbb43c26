// SPDX-License-Identifier: MIT
#include "replay.hpp"

#include "profiler/sinks/stack_table.hpp"

namespace bench {

Replay::Replay(uint64_t memory)
    : options_(ProfilerOptions::from(Kernel::real(), {.memory_budget = memory})),
      view_(ProcfsView::open(Kernel::real(), options_)),
      resolver_(
          new SampleResolver(options_, view_.kernel, options_.memory_for_samples(),
                             [](Budget &budget) { return std::make_unique<StackTable>(budget); })),
      collector_(options_, view_, *this, *resolver_) {
    collector_.begin();
    resolver_->set_running(true);
}

void Replay::add(Change change) {
    change.time = monotonic_now();
    changes_.push_back(std::move(change));
}

void Replay::add(RawSample sample) {
    sample.time = monotonic_now();
    samples_.push_back(sample);
}

void Replay::drain(const Consumer &consume) {
    std::ranges::for_each(samples_, consume);
    samples_.clear();
}

Profile Replay::take() {
    collect();
    Profile profile{.event = "cpu-clock", .unit = "ns"};
    profile.value_types = value_types_for(profile.event, profile.unit, false);
    KernelSymbols symbols(view_.kernel);
    resolver_->cut();
    SampleResolver::Taken taken = resolver_->take();
    resolver_->write(taken, {symbols, false}, profile);
    return profile;
}

uint64_t process_cpu_time() {
    timespec used{};
    (void)clock_gettime(CLOCK_PROCESS_CPUTIME_ID, &used);
    return to_nanoseconds(used);
}

} // namespace bench
