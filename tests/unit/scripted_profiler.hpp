// SPDX-License-Identifier: MIT
// A Replay of scripted samples, with a procfs of fixtures.
#pragma once

#include "unit/harness.hpp"
#include "unit/replay.hpp"

namespace unit {

inline constexpr uint64_t code_start = 0x10000;

// An empty sysfs and procfs. It opens no event.
class EmptyMachine : public Folder, public Kernel {
public:
    EmptyMachine() : Kernel(path("sys"), path("proc")) {}

    Opened open_event(const perf_event_attr &, Place, int) const override { return {Fd(), ENOSYS}; }
};

// A copy of this test program's code, at `start`.
Extent own_code_at(uint64_t start);
// Where a function of this program is in that copy.
uint64_t address_in(const Extent &code, void (*function)());

class ScriptedProfiler {
public:
    explicit ScriptedProfiler(uint32_t flags = 0, size_t memory = 64 << 20);

    // Each of these happens a moment after the last. A sample is of thread `pid` unless `amend`
    // says otherwise, and has a chain of frame pointers.
    void add(Change change);
    void exec(pid_t pid, const char *comm);
    void map(pid_t pid, Extent extent);
    void sample(
        pid_t pid, std::vector<uint64_t> chain,
        const std::function<void(RawSample &)> &amend = [](RawSample &) {});

    Profile take() { return replay.take(); }

    EmptyMachine machine;
    Replay replay;

private:
    std::deque<std::vector<uint64_t>> chains_;
};

// Its stacks as "COUNT COMM PID/TID LEAF<CALLER", the hottest first, with "?" for no name.
std::string describe(const Profile &profile);

} // namespace unit
