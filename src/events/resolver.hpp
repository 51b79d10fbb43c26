// SPDX-License-Identifier: MIT
#pragma once

#include "base/event_syntax.hpp"
#include "events/event.hpp"
#include "events/file_finder.hpp"
#include "events/generic.hpp"
#include "kernel/perf/tracefs.hpp"

#include <map>

namespace perfattach {

// The events that one written name stands for, before their modifiers are applied.
struct Resolved {
    std::vector<Event> events; // several only for a pattern
    std::string modifiers;
};

// Turns names into events for one machine. It reads only as much of sysfs as the names need.
class Resolver {
public:
    explicit Resolver(const Kernel &kernel, ProbeScope scope = {})
        : kernel_(kernel), files_(kernel, std::move(scope)) {}

    // A well-formed event that this machine lacks is returned marked unsupported. Throws for a
    // malformed event or an unknown bare name.
    Resolved resolve(std::string_view text);

    Event generic(const GenericEvent &generic);

    // Keeps the attribute unchanged, and finds its PMU.
    Event from_attr(const perf_event_attr &attr);

private:
    Resolved without_terms(std::string_view text);
    std::optional<Resolved> address_event(std::string_view text);
    Resolved event_with_terms(const WrittenEvent &written);
    std::optional<Resolved> numbered_event(std::string_view text);
    std::vector<Event> on_matching_pmus(std::string_view pattern, std::string_view terms);
    std::optional<Event> generic_or_raw(std::string_view name);
    Event on_pmus(const std::vector<Pmu> &pmus, std::string_view terms, std::string name);
    std::vector<Pmu> pmus_called(std::string_view name);
    Event bare_name(std::string_view name);
    std::vector<Event> tracepoints(std::string_view pattern);
    std::optional<Event> vendor(std::string_view name);

    Event on_every_core(uint32_t type, uint64_t config);
    void add_encoding(Event &event, const perf_event_attr &attr, const Pmu &pmu);
    void mark_topdown_metrics(Event &event);
    // Each of these walks sysfs once, however many events need it.
    const std::vector<Pmu> &cores();
    const std::vector<Pmu> &all_pmus();
    const std::map<std::string, std::vector<Pmu>> &pmus_by_event();

    const Kernel &kernel_;
    FileFinder files_;
    std::optional<std::vector<Pmu>> cores_;
    std::optional<std::vector<Pmu>> all_pmus_;
    std::optional<std::map<std::string, std::vector<Pmu>>> pmus_by_event_; // names in lower case
    std::optional<Tracefs> tracefs_;
    std::optional<std::vector<std::string>> all_tracepoints_;
    std::string kallsyms_;
};

} // namespace perfattach
