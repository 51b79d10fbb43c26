// SPDX-License-Identifier: MIT
#pragma once

#include "kernel/cpus.hpp"
#include "set/options.hpp"

#include <perfattach/inspect.h>

#include <map>

namespace perfattach {

// The CPUs of a set, over time. A set that follows tasks anywhere never has to ask sysfs.
class CoveredCpus {
public:
    CoveredCpus(const Kernel &kernel, const SetOptions &options);

    // Where events belong. A task's events outlive hotplug, so for a task this only grows.
    const CpuList &cpus();
    // The caller named this CPU, so counts lack it even while it is offline.
    bool was_requested(int cpu) const { return options_.cpus && options_.cpus->contains(cpu); }

    // Looks again, and says whether any CPU came or went. It allocates only if so.
    bool update();
    void note_gap(int cpu) { gaps_[cpu]++; }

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
