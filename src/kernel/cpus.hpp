// SPDX-License-Identifier: MIT
#pragma once

#include "base/cpu_list.hpp"
#include "kernel/kernel.hpp"

namespace perfattach {

// The CPUs that are online. The caller's affinity and cpuset have no bearing on it.
class OnlineCpus {
public:
    explicit OnlineCpus(const Kernel &kernel);

    const CpuList &list() const { return list_; }

    // Looks again, and says whether the list changed. It allocates only if so.
    bool update();

private:
    std::string path_;
    std::string text_;
    CpuList list_;
};

// Every CPU that this boot can ever have.
CpuList possible_cpus(const Kernel &kernel);

// The kernel turns away CPU-wide events some time before a leaving CPU is off the online list.
bool accepts_events(const Kernel &kernel, int cpu);

} // namespace perfattach
