// SPDX-License-Identifier: MIT
#include "kernel/perf/pmu.hpp"

#include "base/text.hpp"
#include "kernel/fs/files.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <charconv>

namespace perfattach {
namespace {

constexpr std::string_view devices = "bus/event_source/devices";

std::vector<std::string> sorted(std::vector<std::string> names) {
    std::ranges::sort(names);
    return names;
}

bool is_event_attribute_file(const std::string &file) {
    return file.ends_with(".scale") || file.ends_with(".unit") || file.ends_with(".per-pkg") ||
           file.ends_with(".snapshot");
}

} // namespace

Pmu::Pmu(std::string name, std::string directory, uint32_t type)
    : name_(std::move(name)), directory_(std::move(directory)), type_(type) {}

std::optional<Pmu> Pmu::find(const Kernel &kernel, std::string_view name) {
    if (!is_plain_name(name)) {
        return std::nullopt;
    }
    std::string directory = kernel.sys(fmt::format("{}/{}/", devices, name));
    const auto type = read_integer(directory + "type");
    if (!type) {
        return std::nullopt;
    }
    return Pmu(std::string(name), std::move(directory), static_cast<uint32_t>(*type));
}

std::vector<Pmu> Pmu::all(const Kernel &kernel) {
    std::vector<Pmu> pmus;
    for (const std::string &name : sorted(list_directory(kernel.sys(devices)))) {
        if (auto pmu = find(kernel, name)) {
            pmus.push_back(std::move(*pmu));
        }
    }
    return pmus;
}

std::vector<Pmu> Pmu::cores(const Kernel &kernel) {
    // Most servers have a "cpu" PMU, which avoids a walk over their hundreds of uncore PMUs.
    if (auto only = find(kernel, "cpu")) {
        return {std::move(*only)};
    }
    std::vector<Pmu> pmus = all(kernel);
    std::erase_if(pmus, [](const Pmu &pmu) { return !pmu.is_core(); });
    return pmus;
}

bool Pmu::is_core() const {
    return name_ == "cpu" || name_ == "cpum_cf" || exists(directory_ + "cpus");
}

bool Pmu::is_uncore() const {
    // Arm's profiling extension has a cpumask too, but it samples cores and follows tasks.
    return exists(directory_ + "cpumask") && !name_.starts_with("arm_spe");
}

CpuList Pmu::cpus() const {
    const auto mask = read_text(directory_ + "cpumask");
    return CpuList::parse(mask ? *mask : read_text(directory_ + "cpus").value_or(""));
}

std::vector<std::string> Pmu::terms() const {
    return sorted(list_directory(directory_ + "format"));
}

std::optional<std::string> Pmu::format(std::string_view term) const {
    return is_plain_name(term) ? read_text(fmt::format("{}format/{}", directory_, term))
                               : std::nullopt;
}

std::vector<std::string> Pmu::event_names() const {
    std::vector<std::string> names = sorted(list_directory(directory_ + "events"));
    std::erase_if(names, is_event_attribute_file);
    return names;
}

std::optional<PmuEvent> Pmu::event(std::string_view name) const {
    const std::string wanted = lower(name);
    for (const std::string &known : event_names()) {
        if (lower(known) != wanted) {
            continue;
        }
        const std::string path = fmt::format("{}events/{}", directory_, known);
        PmuEvent event{read_text(path).value_or(""), read_text(path + ".unit").value_or("")};
        if (const auto scale = read_text(path + ".scale")) {
            event.scale = parse_real(*scale).value_or(event.scale);
        }
        event.is_level = read_integer(path + ".snapshot").value_or(0) != 0;
        return event;
    }
    return std::nullopt;
}

} // namespace perfattach
