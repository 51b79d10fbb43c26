// SPDX-License-Identifier: MIT
#pragma once

#include "base/cpu_list.hpp"
#include "kernel/kernel.hpp"

#include <optional>
#include <vector>

namespace perfattach {

// An event that a PMU names in sysfs.
struct PmuEvent {
    std::string terms; // "event=0x3c,umask=0"
    std::string unit;
    double scale = 1;
    bool is_level = false; // from its ".snapshot" file
};

// One of the kernel's event sources, as sysfs describes it.
class Pmu {
public:
    static std::optional<Pmu> find(const Kernel &kernel, std::string_view name);
    // In the order of their names.
    static std::vector<Pmu> all(const Kernel &kernel);
    // The PMUs of the CPU cores: none on most virtual machines, several on hybrid ones.
    static std::vector<Pmu> cores(const Kernel &kernel);

    const std::string &name() const { return name_; }
    uint32_t type() const { return type_; }

    bool is_core() const;
    // An uncore PMU counts for a socket or a device, so its events open only on the CPUs it lists.
    bool is_uncore() const;
    // The CPUs on which to open a core or uncore PMU's events. Hotplug changes them.
    CpuList cpus() const;

    std::vector<std::string> terms() const;
    // The bits that a term stands for, as "config:0-7,32-35".
    std::optional<std::string> format(std::string_view term) const;

    std::vector<std::string> event_names() const;
    // Matches the name in any letter case.
    std::optional<PmuEvent> event(std::string_view name) const;

private:
    Pmu(std::string name, std::string directory, uint32_t type);

    std::string name_;
    std::string directory_;
    uint32_t type_;
};

} // namespace perfattach
