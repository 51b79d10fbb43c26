// SPDX-License-Identifier: MIT
#include "unit/scripted_profiler.hpp"

#include "base/text.hpp"
#include "kernel/clock.hpp"
#include "profiler/sinks/stack_table.hpp"

namespace unit {
namespace {

Extent own_code() {
    const auto here = reinterpret_cast<uintptr_t>(&own_code);
    Extent found;
    for_each_mapping("/proc/self/maps", [&](MapsLine &line) {
        found = line.extent;
        return found.limit <= here;
    });
    return found;
}

} // namespace

Extent own_code_at(uint64_t start) {
    Extent code = own_code();
    code.limit += start - std::exchange(code.start, start);
    return code;
}

uint64_t address_in(const Extent &code, void (*function)()) {
    return reinterpret_cast<uintptr_t>(function) - own_code().start + code.start;
}

ScriptedProfiler::ScriptedProfiler(uint32_t flags, size_t memory)
    : options_{.flags = flags, .memory = memory}, view_{machine},
      resolver_(
          new SampleResolver(options_, machine, 0,
                             [](Budget &budget) { return std::make_unique<StackTable>(budget); })),
      collector_(options_, view_, *this, *resolver_) {
    collector_.begin();
}

void ScriptedProfiler::add(Change change) {
    pause_briefly();
    change.time = monotonic_now();
    changes_.push_back(std::move(change));
    pause_briefly();
}

void ScriptedProfiler::exec(pid_t pid, const char *comm) {
    add({.kind = Change::Kind::exec, .pid = pid, .tid = pid, .comm = comm});
}

void ScriptedProfiler::map(pid_t pid, Extent extent) {
    add({.kind = Change::Kind::map, .pid = pid, .tid = pid, .extent = std::move(extent)});
}

void ScriptedProfiler::sample(pid_t pid, std::vector<uint64_t> chain,
                              const std::function<void(RawSample &)> &amend) {
    auto &[sample, frames] = samples_.emplace_back(
        RawSample{.time = monotonic_now(), .pid = pid, .tid = pid, .values = {1, 1000}},
        std::move(chain));
    sample.user.chain = frames;
    amend(sample);
}

void ScriptedProfiler::drain(const Consumer &consume) {
    for (; !samples_.empty(); samples_.pop_front()) {
        consume(samples_.front().first);
    }
}

Profile ScriptedProfiler::take() {
    collector_.collect();
    Profile profile{.notes = collector_.take_notes()};
    KernelSymbols symbols(machine);
    resolver_->cut();
    SampleResolver::Taken taken = resolver_->take();
    resolver_->write(taken, {symbols, false}, profile);
    return profile;
}

std::string describe(const Profile &profile) {
    std::vector<std::string> stacks;
    for (const Profile::Stack &stack : profile.stacks) {
        std::vector<std::string> names;
        for (const uint32_t index : stack.locations) {
            const auto &lines = profile.locations[index].lines;
            names.emplace_back(lines.empty() ? "?" : lines.front().function.view());
        }
        const Profile::Task &task = profile.tasks[stack.task];
        stacks.push_back(fmt::format("{} {} {}/{} {}", stack.values[sample_count], task.comm,
                                     task.pid, task.tid, join(names, "<")));
    }
    return join(stacks, ", ");
}

} // namespace unit
