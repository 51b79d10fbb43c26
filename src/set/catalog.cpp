// SPDX-License-Identifier: MIT
#include "set/catalog.hpp"

#include "base/event_syntax.hpp"
#include "base/text.hpp"
#include "binary/definitions.hpp"
#include "binary/usdt_notes.hpp"
#include "events/generic.hpp"
#include "events/parser.hpp"
#include "events/vendor.hpp"
#include "kernel/perf/tracefs.hpp"
#include "set/set.hpp"

namespace perfattach {
namespace {

using Entries = std::vector<CatalogEntry>;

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

void add_functions(Entries &entries, const Binary &binary, const std::string &path) {
    constexpr size_t most_functions = size_t{1} << 20;
    for (const auto &[function, found] : find_definitions(binary, "**", most_functions)) {
        const size_t count = found.addresses.size();
        entries.push_back({PERFATTACH_EVENT_UPROBE,
                           fmt::format("uprobe:{}:{}", path, as_field(printable(function))),
                           !found.resolvers.empty() ? "Indirect function"
                           : count > 1              ? fmt::format("{} definitions", count)
                                                    : ""});
    }
}

void add_usdt_probes(Entries &entries, const Binary &binary, const std::string &path) {
    std::map<std::string, std::vector<UsdtNote>> probes;
    for (UsdtNote &note : read_usdt_notes(ElfFile(binary.fd()))) {
        const std::string name =
            fmt::format("usdt:{}:{}:{}", path, as_field(printable(note.provider)),
                        as_field(printable(note.name)));
        probes[name].push_back(std::move(note));
    }
    for (const auto &[probe, sites] : probes) {
        const UsdtNote &first = sites.front();
        entries.push_back(
            {PERFATTACH_EVENT_USDT, probe,
             fmt::format("{} site{}{}{}{}", sites.size(), sites.size() == 1 ? "" : "s",
                         first.semaphore != 0 ? ", with a semaphore" : "",
                         first.arguments.empty() ? "" : "; arguments ",
                         printable(first.arguments))});
    }
}

} // namespace

// Opens a real set, so that the catalog and perf_set_open cannot disagree.
perfattach_reason try_counting(const Kernel &kernel, std::string_view events) {
    try {
        const Set set(kernel, parse_events(kernel, events), {.scope = PERF_SET_SCOPE_THREAD});
        return PERFATTACH_REASON_NONE;
    } catch (const Error &error) {
        if (error.is_shortage()) {
            throw;
        }
        return error.reason();
    }
}

std::vector<CatalogEntry> list_events(const Kernel &kernel, uint32_t kinds) {
    Entries entries;
    for (const GenericEvent &event : generic_events()) {
        if (kinds & kind_of(event)) {
            entries.push_back({kind_of(event), event.name, event.description,
                               std::string(event.alias), std::string(event.unit),
                               try_counting(kernel, event.name)});
        }
    }
    for (const ToolEventName &tool :
         kinds &PERFATTACH_EVENT_SOFTWARE ? tool_events : std::span<const ToolEventName>()) {
        entries.push_back({PERFATTACH_EVENT_SOFTWARE, std::string(tool.name),
                           std::string(tool.description), "", "ns"});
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

std::vector<CatalogEntry> list_probes(const Kernel &kernel, const std::string &name,
                                      uint32_t kinds) {
    FileFinder files(kernel, {});
    const std::shared_ptr<ProbedFile> file = files.find(name);
    const std::string path = as_field(printable(
        file->path().find('/') == std::string::npos ? "./" + file->path() : file->path()));
    Entries entries;
    files.read(*file, [&](const Binary &binary) {
        if ((kinds & PERFATTACH_EVENT_UPROBE) != 0) {
            add_functions(entries, binary, path);
        }
        if ((kinds & PERFATTACH_EVENT_USDT) != 0) {
            add_usdt_probes(entries, binary, path);
        }
    });
    return entries;
}

} // namespace perfattach
