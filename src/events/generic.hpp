// SPDX-License-Identifier: MIT
#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

// The names that mean the same on every machine.
namespace perfattach {

struct GenericEvent {
    std::string name;
    uint32_t type;
    uint64_t config;
    std::string_view alias;
    std::string description; // only generic_events() is sure to give it
    std::string_view unit;
};

// Hardware, then cache, then software.
std::vector<GenericEvent> generic_events();

// Accepts aliases, any letter case, and '_' for '-'.
std::optional<GenericEvent> find_generic_event(std::string_view name);
std::optional<GenericEvent> find_generic_event(uint32_t type, uint64_t config);

// What Arm's PMUs call a generic event in sysfs, or "".
std::string_view arm_name_of(std::string_view generic);

// The events that the library measures itself, in the order of ToolEvent.
struct ToolEventName {
    std::string_view name;
    std::string_view description;
};

inline constexpr auto tool_events = std::to_array<ToolEventName>({
    {"duration_time", "Wall-clock time for which the set ran"},
    {"user_time", "The target's CPU time in user mode, to 10 ms"},
    {"system_time", "The target's CPU time in the kernel, to 10 ms"},
});

struct Preset {
    std::string_view name;
    std::string_view events;
};

std::span<const Preset> presets();

} // namespace perfattach
