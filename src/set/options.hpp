// SPDX-License-Identifier: MIT
#pragma once

#include "base/cpu_list.hpp"
#include "events/event.hpp"
#include "events/file_finder.hpp"

#include <perfattach/set.h>

#include <sys/types.h>

#include <optional>

namespace perfattach {

// Where a set's sampling events write their records.
class RecordOutput {
public:
    // Called for each one that the set opens, before it can be started, with the set's lock held.
    virtual void connect(const Fd &event, const perf_event_attr &attr, size_t index, int cpu) = 0;

protected:
    ~RecordOutput() = default;
};

// perf_set_opts, checked and copied.
struct SetOptions {
    static constexpr uint32_t known_flags =
        PERF_SET_BEST_EFFORT | PERF_SET_CHILDREN | PERF_SET_START_ON_EXEC |
        PERF_SET_CLOCK_FALLBACK | PERF_SET_PER_CPU | PERF_SET_WATCH_CPUS | PERF_SET_SYSCALL_READS |
        PERF_SET_REGISTER_READS | PERF_SET_PER_THREAD;

    perf_set_scope scope = PERF_SET_SCOPE_SYSTEM;
    uint32_t flags = 0;
    pid_t pid = 0;
    std::string cgroup;
    std::optional<CpuList> cpus;
    uint64_t sample_hz = 0;
    uint64_t sample_period = 0;
    std::string program;
    std::string filter;
    RecordOutput *output = nullptr;
    // The set's owner reads records from its events, and discards any from child processes.
    bool tolerates_children = false;
    // The set is part of a profiler or meter, which refreshes it, so it needs no thread of its own.
    bool is_embedded = false;
    // Another set has the same events, and notes writes to their probed files.
    bool shares_probes = false;

    static SetOptions from(const perf_set_opts &opts);

    // Parses an event string for this scope and filter.
    std::vector<EventGroup> events(const Kernel &kernel, std::string_view text) const;
    void apply_filter(std::vector<EventGroup> &groups) const;

    bool has(perf_set_flag flag) const { return (flags & flag) != 0; }
    bool is_task() const {
        return scope == PERF_SET_SCOPE_THREAD || scope == PERF_SET_SCOPE_PROCESS;
    }
    // Whether new threads get copies of the events.
    bool inherits() const { return scope == PERF_SET_SCOPE_PROCESS || has(PERF_SET_CHILDREN); }
    bool is_per_cpu() const { return !is_task() || cpus || has(PERF_SET_PER_CPU); }
};

} // namespace perfattach
