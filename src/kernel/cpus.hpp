// SPDX-License-Identifier: MIT
#pragma once

#include "base/cpu_list.hpp"
#include "kernel/kernel.hpp"

#include <map>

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

// Tells whether a CPU has been offline, however briefly. Its topology directory in sysfs is made
// anew each time that it comes online, and gets a new inode number.
class CpuGenerations {
public:
    explicit CpuGenerations(const Kernel &kernel) : directory_(kernel.sys("devices/system/cpu")) {}

    // Watches just these CPUs: from now on if they are new or among the renewed, else as before.
    void watch(const CpuList &cpus, const CpuList &renewed);
    // It allocates nothing.
    bool has_been_offline(int cpu) const;

private:
    ino_t generation_of(int cpu) const;

    std::string directory_;
    std::map<int, ino_t> generations_;
};

// The CPUs that are online or can be brought online.
CpuList present_cpus(const Kernel &kernel);

// Sets each online CPU's element to the nanoseconds that it has been idle, to within 10 ms.
void read_idle_times(const Kernel &kernel, std::span<uint64_t> by_cpu);

// Every CPU that this boot can ever have.
CpuList possible_cpus(const Kernel &kernel);
// One more than the highest of them.
uint32_t cpu_number_limit(const Kernel &kernel);

// The kernel turns away CPU-wide events some time before a leaving CPU is off the online list.
bool accepts_events(const Kernel &kernel, int cpu);

// False where every CPU answers as an offline one does, as in gVisor.
bool has_perf_events(const Kernel &kernel);

} // namespace perfattach
