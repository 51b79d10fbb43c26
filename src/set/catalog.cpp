// SPDX-License-Identifier: MIT
#include "set/catalog.hpp"

#include "events/generic.hpp"
#include "events/parser.hpp"
#include "events/vendor.hpp"
#include "kernel/perf/tracefs.hpp"
#include "set/set.hpp"

namespace perfattach {
namespace {

using Entries = std::vector<CatalogEntry>;

// Opens a real set, so that the catalog and perf_set_open cannot disagree.
perfattach_reason try_counting(const Kernel &kernel, std::string_view name) {
    try {
        const Set set(kernel, parse_events(kernel, name), {.scope = PERF_SET_SCOPE_THREAD});
        return PERFATTACH_REASON_NONE;
    } catch (const Error &error) {
        if (error.is_shortage()) {
            throw;
        }
        return error.reason();
    }
}

perfattach_event_kind kind_of(const GenericEvent &event) {
    switch (event.type) {
    case PERF_TYPE_HARDWARE:
        return PERFATTACH_EVENT_HARDWARE;
    case PERF_TYPE_HW_CACHE:
        return PERFATTACH_EVENT_CACHE;
    default:
        return PERFATTACH_EVENT_SOFTWARE;
    }
}

void add_pmu_events(const Kernel &kernel, Entries &entries) {
    for (const Pmu &pmu : Pmu::all(kernel)) {
        for (const std::string &name : pmu.event_names()) {
            const PmuEvent event = pmu.event(name).value_or(PmuEvent{});
            entries.push_back({.kind = PERFATTACH_EVENT_PMU,
                               .name = fmt::format("{}/{}/", pmu.name(), name),
                               .description = event.terms,
                               .unit = event.unit});
        }
    }
}

void add_tracepoints(const Kernel &kernel, Entries &entries) {
    try {
        for (std::string &name : Tracefs(kernel).matching("*:*")) {
            entries.push_back({PERFATTACH_EVENT_TRACEPOINT, std::move(name)});
        }
    } catch (const Error &error) {
        if (error.is_shortage()) {
            throw;
        }
    }
}

} // namespace

std::vector<CatalogEntry> list_events(const Kernel &kernel, uint32_t kinds) {
    Entries entries;
    for (const GenericEvent &event : generic_events()) {
        if (kinds & kind_of(event)) {
            entries.push_back({kind_of(event), event.name, event.description,
                               std::string(event.alias), std::string(event.unit),
                               try_counting(kernel, event.name)});
        }
    }
    if (kinds & PERFATTACH_EVENT_PRESET) {
        for (const Preset &preset : presets()) {
            entries.push_back(
                {PERFATTACH_EVENT_PRESET, std::string(preset.name), std::string(preset.events)});
        }
    }
    if (kinds & PERFATTACH_EVENT_PMU) {
        add_pmu_events(kernel, entries);
    }
    if (kinds & PERFATTACH_EVENT_TRACEPOINT) {
        add_tracepoints(kernel, entries);
    }
    // libpfm4 uses the CPU model, even if a hypervisor hides the PMU.
    if ((kinds & PERFATTACH_EVENT_VENDOR) && !Pmu::cores(kernel).empty()) {
        for (VendorEvent &event : vendor_events()) {
            entries.push_back(
                {PERFATTACH_EVENT_VENDOR, std::move(event.name), std::move(event.description)});
        }
    }
    return entries;
}

} // namespace perfattach
