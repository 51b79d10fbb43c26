// SPDX-License-Identifier: MIT
#include "kernel/cpus.hpp"

#include "base/error.hpp"
#include "base/text.hpp"
#include "kernel/clock.hpp"
#include "kernel/fs/files.hpp"

#include <fcntl.h>
#include <sys/stat.h>

#include <algorithm>
#include <array>
#include <climits>
#include <cstdio>
#include <unistd.h>

namespace perfattach {

OnlineCpus::OnlineCpus(const Kernel &kernel) : path_(kernel.sys("devices/system/cpu/online")) {
    update();
}

bool OnlineCpus::update() {
    std::array<char, 8192> buffer;
    const auto text = read_into(AT_FDCWD, path_.c_str(), buffer);
    if (!text) {
        throw Error(ENOENT, PERFATTACH_REASON_NOT_MOUNTED,
                    "cannot tell which CPUs are online: {} is missing; mount sysfs", path_);
    }
    if (*text == text_) {
        return false;
    }
    list_ = CpuList::parse(*text);
    text_ = *text;
    return true;
}

void CpuGenerations::watch(const CpuList &cpus, const CpuList &renewed) {
    std::erase_if(generations_, [&](const auto &entry) { return !cpus.contains(entry.first); });
    for (const int cpu : cpus) {
        if (renewed.contains(cpu) || !generations_.contains(cpu)) {
            generations_[cpu] = generation_of(cpu);
        }
    }
}

bool CpuGenerations::has_been_offline(int cpu) const {
    const auto entry = generations_.find(cpu);
    return entry != generations_.end() && entry->second != generation_of(cpu);
}

ino_t CpuGenerations::generation_of(int cpu) const {
    std::array<char, PATH_MAX> path{};
    (void)std::snprintf(path.data(), path.size(), "%s/cpu%d/topology", directory_.c_str(), cpu);
    struct stat directory{};
    return stat(path.data(), &directory) == 0 ? directory.st_ino : 0;
}

CpuList present_cpus(const Kernel &kernel) {
    const auto present = read_text(kernel.sys("devices/system/cpu/present"));
    return present ? CpuList::parse(*present) : OnlineCpus(kernel).list();
}

// Lines of "cpuN user nice system idle iowait ...".
void read_idle_times(const Kernel &kernel, std::span<uint64_t> by_cpu) {
    const std::string text = read_text(kernel.proc("stat")).value_or("");
    for (const std::string_view line : split(text, '\n')) {
        const std::vector<std::string_view> words = split(line.starts_with("cpu") ? line : "", ' ');
        const auto cpu = words.size() > 5 ? parse_digits(words[0].substr(3), 10) : std::nullopt;
        if (cpu && *cpu < by_cpu.size()) {
            const uint64_t ticks =
                parse_digits(words[4], 10).value_or(0) + parse_digits(words[5], 10).value_or(0);
            by_cpu[*cpu] = ticks * (second / sysconf(_SC_CLK_TCK));
        }
    }
}

CpuList possible_cpus(const Kernel &kernel) {
    return CpuList::parse(read_text(kernel.sys("devices/system/cpu/possible")).value_or(""));
}

uint32_t cpu_number_limit(const Kernel &kernel) {
    const CpuList cpus = possible_cpus(kernel) | OnlineCpus(kernel).list();
    return *std::prev(cpus.end()) + 1;
}

bool accepts_events(const Kernel &kernel, int cpu) {
    return kernel.open_event(dummy_attr(), {-1, cpu}, -1).error != ENODEV;
}

bool has_perf_events(const Kernel &kernel) {
    const CpuList online = if_readable([&] { return OnlineCpus(kernel).list(); });
    if (online.empty()) {
        return kernel.open_event(dummy_attr(), {}, -1).error != ENODEV;
    }
    return std::any_of(online.begin(), online.end(),
                       [&](int cpu) { return accepts_events(kernel, cpu); });
}

} // namespace perfattach
