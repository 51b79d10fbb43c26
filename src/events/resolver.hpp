// SPDX-License-Identifier: MIT
#pragma once

#include "base/event_syntax.hpp"
#include "events/file_finder.hpp"
#include "events/pmu_events.hpp"
#include "kernel/perf/tracefs.hpp"

namespace perfattach {

// The events that one written name stands for, before their modifiers are applied.
struct Resolved {
    std::vector<Event> events; // several only for a pattern
    std::string modifiers;
};

// Turns names into events for one machine.
class Resolver {
public:
    explicit Resolver(const Kernel &kernel, ProbeScope scope = {})
        : kernel_(kernel), pmus_(kernel), files_(kernel, std::move(scope)) {}

    // A well-formed event that this machine lacks is returned marked unsupported. Throws for a
    // malformed event or an unknown bare name.
    Resolved resolve(std::string_view text);

private:
    Resolved without_terms(std::string_view text);
    std::optional<Resolved> address_event(std::string_view text);
    Resolved event_with_terms(const WrittenEvent &written);
    std::optional<Resolved> numbered_event(std::string_view text);
    std::optional<Resolved> generic_or_raw(std::string_view name, std::string_view modifiers);
    Event bare_name(std::string_view name);
    std::vector<Event> tracepoints(std::string_view pattern);
    std::optional<Event> vendor(std::string_view name);

    const Kernel &kernel_;
    PmuEvents pmus_;
    FileFinder files_;
    std::optional<Tracefs> tracefs_;
    std::optional<std::vector<std::string>> all_tracepoints_;
    std::string kallsyms_;
};

} // namespace perfattach
