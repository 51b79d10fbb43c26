// SPDX-License-Identifier: MIT
#include "events/pmu_events.hpp"

#include "base/event_syntax.hpp"
#include "base/text.hpp"
#include "events/modifiers.hpp"
#include "events/terms.hpp"
#include "events/uprobes.hpp"

#include <fnmatch.h>

#include <algorithm>

namespace perfattach {
namespace {

// "uncore_imc_3" is an instance of "uncore_imc", and perf also takes "imc" for it.
bool is_instance_of(std::string_view pmu, std::string_view family) {
    if (constexpr std::string_view prefix = "uncore_";
        pmu.starts_with(prefix) && !family.starts_with(prefix)) {
        pmu.remove_prefix(prefix.size());
    }
    if (!pmu.starts_with(family)) {
        return false;
    }
    const Halves suffix = cut(pmu.substr(family.size()), '_');
    return suffix.before.empty() && (!suffix.found || parse_digits(suffix.after, 16));
}

std::string name_of(const perf_event_attr &attr) {
    if (const auto generic = find_generic_event(attr.type, attr.config)) {
        return generic->name;
    }
    return fmt::format("type={}/config={:#x}/", attr.type, attr.config);
}

// As in perf, a core PMU also takes the generic names: cpu_atom/cycles/. `others` gets the rest.
std::optional<GenericEvent> generic_among(std::string_view terms, const Pmu &pmu,
                                          std::vector<std::string> &others) {
    std::optional<GenericEvent> known;
    for (const std::string_view term : split_terms(terms)) {
        auto generic = known ? std::nullopt : find_generic_event(term);
        if (generic && generic->type != PERF_TYPE_SOFTWARE && pmu.is_core() && !pmu.event(term)) {
            known = std::move(generic);
        } else {
            others.emplace_back(term);
        }
    }
    return known;
}

} // namespace

Error unknown_event(std::string_view cause) {
    return {ENOENT, PERFATTACH_REASON_UNKNOWN_EVENT, "{}", cause};
}

std::string shown_terms(std::string_view terms) {
    std::vector<std::string> shown;
    for (const std::string_view term : split_terms(terms)) {
        if (trim(cut(term, '=').before) != "filter" && !term.empty()) {
            std::erase(shown.emplace_back(term), ' ');
        }
    }
    return shown.empty() && !terms.empty() ? "" : "/" + join(shown, ",") + "/";
}

// As in perf, the pattern may leave out "uncore_", and PMUs that lack the terms are passed over.
std::vector<Event> PmuEvents::on_matching_pmus(std::string_view pattern, std::string_view terms) {
    const std::string glob(pattern);
    std::vector<Pmu> pmus;
    std::vector<Event> apart;
    Error failure = unknown_event(fmt::format("no PMU of this machine matches {}", quote(pattern)));
    for (const Pmu &pmu : all_pmus()) {
        if (fnmatch(glob.c_str(), pmu.name().c_str(), 0) != 0 &&
            fnmatch(("uncore_" + glob).c_str(), pmu.name().c_str(), 0) != 0) {
            continue;
        }
        try {
            apart.push_back(on_pmus({pmu}, terms, pmu.name() + shown_terms(terms)));
            pmus.push_back(pmu);
        } catch (const Error &error) {
            if (error.is_shortage()) {
                throw;
            }
            failure = error;
        }
    }
    if (pmus.empty()) {
        throw Error(failure);
    }
    // PMUs that cannot be summed each get an event.
    try {
        return {on_pmus(pmus, terms, glob + shown_terms(terms))};
    } catch (const Error &error) {
        if (error.reason() != PERFATTACH_REASON_UNSUPPORTED) {
            throw;
        }
        return apart;
    }
}

Event PmuEvents::generic(GenericEvent generic) {
    Event event;
    if (generic.type == PERF_TYPE_SOFTWARE) {
        event.encodings.emplace_back().attr.type = generic.type;
        event.encodings.back().attr.config = generic.config;
    } else {
        event = on_every_core(generic.type, generic.config);
    }
    event.name = std::move(generic.name);
    event.unit = generic.unit;
    return event;
}

Event PmuEvents::on_every_core(uint32_t type, uint64_t config) {
    Event event{.source = Source::core};
    if (cores().size() < 2) {
        event.encodings = {{{.type = type, .config = config}}};
        return event;
    }
    // Without a PMU's type in it, a generic event follows a task on the big cores only.
    for (const Pmu &pmu : cores()) {
        const uint64_t typed = config | uint64_t{pmu.type()} << PERF_PMU_TYPE_SHIFT;
        event.encodings.push_back({type == PERF_TYPE_RAW
                                       ? perf_event_attr{.type = pmu.type(), .config = config}
                                       : perf_event_attr{.type = type, .config = typed},
                                   pmu});
    }
    return event;
}

std::vector<Pmu> PmuEvents::pmus_called(std::string_view name) {
    if (auto pmu = Pmu::find(kernel_, name)) {
        return {std::move(*pmu)};
    }
    std::vector<Pmu> pmus;
    for (const Pmu &pmu : all_pmus()) {
        if (is_instance_of(pmu.name(), lower(name)) || (name == "cpu" && pmu.is_core())) {
            pmus.push_back(pmu);
        }
    }
    return pmus;
}

Event PmuEvents::on_pmus(const std::vector<Pmu> &pmus, std::string_view terms, std::string name) {
    Event event{.name = std::move(name)};
    bool same_units = true;
    for (const Pmu &pmu : pmus) {
        const std::pair units(std::exchange(event.unit, ""), std::exchange(event.scale, 1));
        if (pmu.name() == "kprobe" || pmu.name() == "uprobe") {
            throw syntax_error("write probes as kprobe:FUNCTION or uprobe:PATH:FUNCTION");
        }
        perf_event_attr attr{.type = pmu.type()};
        std::vector<std::string> others;
        const auto known = generic_among(terms, pmu, others);
        event.source = pmu.type() == PERF_TYPE_TRACEPOINT ? Source::tracepoint : event.source;
        if (known) {
            const uint64_t typed = cores().size() > 1 ? pmu.type() : 0;
            attr = {.type = known->type, .config = known->config | typed << PERF_PMU_TYPE_SHIFT};
            apply_terms(join(others, ","), nullptr, attr, event);
        } else {
            apply_terms(terms, &pmu, attr, event);
        }
        same_units &= event.encodings.empty() || units == std::pair(event.unit, event.scale);
        add_encoding(event, attr, pmu);
    }
    // Only PMUs that list their CPUs are opened together. The sum would omit any other PMU.
    const auto is_bound = [](const Encoding &encoding) { return encoding.home.has_value(); };
    if (pmus.size() > 1 && (!same_units || !std::ranges::all_of(event.encodings, is_bound))) {
        throw Error(EINVAL, PERFATTACH_REASON_UNSUPPORTED,
                    "it is on several PMUs that cannot be summed; name one, such as {}",
                    quote(pmus.front().name()));
    }
    return event;
}

void PmuEvents::add_encoding(Event &event, const perf_event_attr &attr, const Pmu &pmu) {
    if (attr.type == PERF_TYPE_SOFTWARE || attr.type == PERF_TYPE_BREAKPOINT) {
        event.source = Source::software;
    } else if (attr.type == PERF_TYPE_TRACEPOINT) {
        event.source = Source::tracepoint;
    } else if (pmu.name() == "kprobe" || pmu.name() == "uprobe") {
        event.source = pmu.name() == "kprobe" ? Source::kprobe : Source::uprobe;
    } else if (pmu.is_core()) {
        event.source = Source::core;
    } else {
        event.source = pmu.is_uncore() ? Source::uncore : Source::other_pmu;
    }
    const bool bound =
        event.source == Source::uncore || (event.source == Source::core && cores().size() > 1);
    event.encodings.push_back({attr, bound ? std::optional(pmu) : std::nullopt});
}

Event PmuEvents::from_attr(const perf_event_attr &attr) {
    Event event{.name = name_of(attr), .mode_is_set = true};
    if (const auto known = find_generic_event(event.name)) {
        event.unit = known->unit;
    }
    const bool is_generic = attr.type == PERF_TYPE_HARDWARE || attr.type == PERF_TYPE_HW_CACHE;
    const auto type = is_generic ? attr.config >> PERF_PMU_TYPE_SHIFT : attr.type;
    const bool needs_no_pmu = attr.type == PERF_TYPE_SOFTWARE || (is_generic && type == 0);
    const auto pmus = needs_no_pmu ? std::span<const Pmu>() : all_pmus();
    if (const auto pmu = std::ranges::find(pmus, type, &Pmu::type); pmu != pmus.end()) {
        add_encoding(event, attr, *pmu);
    } else {
        event.source = attr.type == PERF_TYPE_SOFTWARE ? Source::software : Source::core;
        event.encodings = {{attr}};
    }
    if (event.is_probe()) {
        event.sites = {{attr.probe_offset, attr.config >> 32}};
    }
    if (event.is_probe() && attr.config1 != 0) {
        // NOLINTNEXTLINE(performance-no-int-to-ptr): the kernel ABI stores a pointer here.
        event.subject = reinterpret_cast<const char *>(attr.config1);
        if (event.source == Source::uprobe) {
            bind_to_file(event);
        }
    }
    return event;
}

// Other cores have ordinary events with these codes, and no `slots`.
void PmuEvents::mark_topdown_metrics(Event &event) {
    for (Encoding &encoding : event.encodings) {
        if (event.source == Source::core && is_topdown_metric(encoding.attr) && !cores().empty()) {
            encoding.needs_slots =
                encoding.home.value_or(cores().front()).event("slots").has_value();
        }
    }
}

const std::vector<Pmu> &PmuEvents::cores() {
    if (!cores_) {
        cores_ = Pmu::cores(kernel_);
    }
    return *cores_;
}

const std::vector<Pmu> &PmuEvents::all_pmus() {
    return all_pmus_ ? *all_pmus_ : all_pmus_.emplace(Pmu::all(kernel_));
}

const std::map<std::string, std::vector<Pmu>> &PmuEvents::pmus_by_event() {
    if (pmus_by_event_) {
        return *pmus_by_event_;
    }
    std::map<std::string, std::vector<Pmu>> table;
    for (const Pmu &pmu : all_pmus()) {
        for (const std::string &name : pmu.event_names()) {
            table[lower(name)].push_back(pmu);
        }
    }
    return pmus_by_event_.emplace(std::move(table));
}

} // namespace perfattach
