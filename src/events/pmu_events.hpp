// SPDX-License-Identifier: MIT
#pragma once

#include "events/event.hpp"
#include "events/generic.hpp"

#include <map>

namespace perfattach {

Error unknown_event(std::string_view cause);

// The terms as they are reported. A filter can be long, and is left out.
std::string shown_terms(std::string_view terms);

// Makes events on one machine's PMUs. It reads only as much of sysfs as they need, and that once.
class PmuEvents {
public:
    explicit PmuEvents(const Kernel &kernel) : kernel_(kernel) {}

    Event generic(GenericEvent generic);
    Event on_every_core(uint32_t type, uint64_t config);
    Event on_pmus(const std::vector<Pmu> &pmus, std::string_view terms, std::string name);
    std::vector<Event> on_matching_pmus(std::string_view pattern, std::string_view terms);
    // Keeps the attribute unchanged, and finds its PMU.
    Event from_attr(const perf_event_attr &attr);
    void mark_topdown_metrics(Event &event);

    std::vector<Pmu> pmus_called(std::string_view name);
    const std::vector<Pmu> &all_pmus();
    // By event name, in lower case.
    const std::map<std::string, std::vector<Pmu>> &pmus_by_event();

private:
    void add_encoding(Event &event, const perf_event_attr &attr, const Pmu &pmu);
    const std::vector<Pmu> &cores();

    const Kernel &kernel_;
    std::optional<std::vector<Pmu>> cores_;
    std::optional<std::vector<Pmu>> all_pmus_;
    std::optional<std::map<std::string, std::vector<Pmu>>> pmus_by_event_;
};

} // namespace perfattach
