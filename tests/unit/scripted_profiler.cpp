// SPDX-License-Identifier: MIT
#include "unit/scripted_profiler.hpp"

#include "base/text.hpp"
#include "kernel/clock.hpp"

namespace unit {

Extent own_code_at(uint64_t start) {
    Extent code = own_code();
    code.limit += start - std::exchange(code.start, start);
    return code;
}

uint64_t address_in(const Extent &code, void (*function)()) {
    return reinterpret_cast<uintptr_t>(function) - own_code().start + code.start;
}

ScriptedProfiler::ScriptedProfiler(uint32_t flags, size_t memory)
    : replay({.flags = flags, .memory = memory}, {machine}, 0) {}

void ScriptedProfiler::add(Change change) {
    pause_briefly();
    replay.add(std::move(change));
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
    RawSample sample{.time = monotonic_now(), .pid = pid, .tid = pid, .values = {1, 1000}};
    sample.user.chain = chains_.emplace_back(std::move(chain));
    amend(sample);
    replay.add(sample);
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
