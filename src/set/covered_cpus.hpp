// SPDX-License-Identifier: MIT
#pragma once

#include "kernel/cpus.hpp"
#include "set/options.hpp"

#include <perfattach/inspect.h>

#include <map>

namespace perfattach {

// The CPUs of a set, over time. A set that follows tasks on any CPU never has to read sysfs.
class CoveredCpus {
public:
    CoveredCpus(const Kernel &kernel, const SetOptions &options);

    // The CPUs that need events. A task's events survive hotplug, so for a task this only grows.
    const CpuList &cpus();
    // Whether the caller listed this CPU. If so, counts are partial while it is offline.
    bool was_requested(int cpu) const { return options_.cpus && options_.cpus->contains(cpu); }

    // Rereads the online list, and returns whether it changed. Allocates only if it did.
    bool update();
    void note_gap(int cpu) { gaps_[cpu]++; }
    uint64_t gaps() const;

    std::vector<perf_set_cpu> describe();

private:
    void take_online_list(const CpuList &online);

    const Kernel &kernel_;
    const SetOptions &options_;
    std::optional<OnlineCpus> online_;
    CpuList now_;
    CpuList ever_;
    std::map<int, uint32_t> gaps_;
};

} // namespace perfattach
