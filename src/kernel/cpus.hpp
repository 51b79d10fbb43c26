// SPDX-License-Identifier: MIT
#pragma once

#include "base/cpu_list.hpp"
#include "kernel/kernel.hpp"

#include <map>

namespace perfattach {

// The CPUs that are online, regardless of the caller's affinity and cpuset.
class OnlineCpus {
public:
    explicit OnlineCpus(const Kernel &kernel);

    const CpuList &list() const { return list_; }

    // Rereads the list, and returns whether it changed. Allocates only if it did.
    bool update();

private:
    std::string path_;
    std::string text_;
    CpuList list_;
};

// Detects whether a CPU has been offline, however briefly. Its topology directory in sysfs is
// recreated with a new inode number each time that it comes online.
class CpuGenerations {
public:
    explicit CpuGenerations(const Kernel &kernel) : directory_(kernel.sys("devices/system/cpu")) {}

    // Watches exactly `cpus`. Those that are new or in `renewed` start from their current
    // generation.
    void watch(const CpuList &cpus, const CpuList &renewed);
    // Does not allocate.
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
// The highest possible CPU number, plus one.
uint32_t cpu_number_limit(const Kernel &kernel);

// A CPU that is going offline refuses CPU-wide events some time before it leaves the online list.
bool accepts_events(const Kernel &kernel, int cpu);

// Returns false if every CPU refuses events as if it were offline, as in gVisor.
bool has_perf_events(const Kernel &kernel);

} // namespace perfattach
