// SPDX-License-Identifier: MIT
#include "events/resolver.hpp"

#include "base/text.hpp"
#include "events/modifiers.hpp"
#include "events/probes.hpp"
#include "events/terms.hpp"
#include "events/uprobes.hpp"
#include "events/usdt.hpp"
#include "events/vendor.hpp"

#include <fnmatch.h>

#include <algorithm>

namespace perfattach {
namespace {

Error unknown(std::string_view cause) {
    return {ENOENT, PERFATTACH_REASON_UNKNOWN_EVENT, "{}", cause};
}

// Whether the event is unavailable here, as opposed to a syntax error or a lack of resources.
bool is_unavailable(const Error &error) {
    const perfattach_reason reason = error.reason();
    return reason == PERFATTACH_REASON_UNKNOWN_EVENT || reason == PERFATTACH_REASON_UNSUPPORTED ||
           reason == PERFATTACH_REASON_NOT_MOUNTED || reason == PERFATTACH_REASON_PERMISSION;
}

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

// The terms as they are reported. A filter can be long, and is left out.
std::string shown_terms(std::string_view terms) {
    std::vector<std::string> shown;
    for (const std::string_view term : split_terms(terms)) {
        if (trim(cut(term, '=').before) != "filter" && !term.empty()) {
            std::erase(shown.emplace_back(term), ' ');
        }
    }
    return shown.empty() && !terms.empty() ? "" : "/" + join(shown, ",") + "/";
}

std::optional<Event> tool_event(std::string_view name) {
    std::string wanted = lower(name);
    std::ranges::replace(wanted, '-', '_');
    const auto *found = std::ranges::find(tool_events, wanted, &ToolEventName::name);
    if (found == tool_events.end()) {
        return std::nullopt;
    }
    return Event{.name = wanted,
                 .source = Source::tool,
                 .encodings = {{{.type = PERF_TYPE_SOFTWARE, .config = PERF_COUNT_SW_DUMMY}}},
                 .unit = "ns",
                 .tool = static_cast<ToolEvent>(found - tool_events.begin())};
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

// A braced list would copy the event.
Resolved single(Event event, std::string_view modifiers) {
    Resolved resolved{.modifiers = std::string(modifiers)};
    resolved.events.push_back(std::move(event));
    return resolved;
}

} // namespace

Resolved Resolver::resolve(std::string_view text) {
    try {
        const WrittenEvent written = split_event(text);
        Resolved resolved = written.terms ? event_with_terms(written) : without_terms(text);
        mark_topdown_metrics(resolved.events.front());
        return resolved;
    } catch (const Error &error) {
        // A bare name may be a vendor event of another CPU, but it is far more likely a typo.
        const std::string_view body = split_modifiers(text, 1).body;
        if (!is_unavailable(error) || body.find_first_of(":/") == std::string_view::npos) {
            throw error.within("event " + quote(text));
        }
        return {{{.name = std::string(text), .unsupported = error}}};
    }
}

Resolved Resolver::without_terms(std::string_view text) {
    const Halves halves = cut(text, ':');
    if (auto event = generic_or_raw(trim(halves.before))) {
        return single(std::move(*event), halves.after);
    }
    if (auto resolved = numbered_event(text)) {
        return std::move(*resolved);
    }
    if (auto resolved = address_event(text)) {
        return std::move(*resolved);
    }
    auto [body, modifiers] = split_modifiers(text, 1);
    if ((modifiers != lower(modifiers) && has_unit_mask(body, modifiers)) ||
        (modifiers == "e" && has_edge_modifier(body))) {
        body = text;
        modifiers = {};
    }
    if (body.find(':') == std::string_view::npos) {
        return single(bare_name(body), modifiers);
    }
    // Tracepoint systems are lower case, so most vendor names need no lookup in tracefs, and most
    // tracepoints need none in libpfm4.
    const bool vendor_first =
        halves.before != lower(halves.before) || halves.after.starts_with(':');
    if (auto event = vendor_first ? vendor(body) : std::nullopt) {
        return single(std::move(*event), modifiers);
    }
    try {
        return {tracepoints(body), std::string(modifiers)};
    } catch (const Error &error) {
        if (auto event = !vendor_first && is_unavailable(error) ? vendor(body) : std::nullopt) {
            return single(std::move(*event), modifiers);
        }
        if (vendor_first) {
            throw unknown("no vendor event or tracepoint of this machine has this name");
        }
        throw;
    }
}

// "TYPE:CONFIG"
std::optional<Resolved> Resolver::numbered_event(std::string_view text) {
    const Halves first = cut(text, ':');
    const Halves second = cut(first.after, ':');
    const auto type = parse_number(trim(first.before));
    const auto config = parse_number(trim(second.before));
    if (!type || !config) {
        return std::nullopt;
    }
    if (*type > UINT32_MAX) {
        throw syntax_error("the type {} has more than 32 bits", *type);
    }
    const bool is_on_cores =
        *type == PERF_TYPE_HARDWARE || *type == PERF_TYPE_HW_CACHE || *type == PERF_TYPE_RAW;
    Event event = is_on_cores && *config >> PERF_PMU_TYPE_SHIFT == 0
                      ? on_every_core(*type, *config)
                      : from_attr({.type = static_cast<uint32_t>(*type), .config = *config});
    if (event.is_probe()) {
        throw syntax_error("write probes as kprobe:FUNCTION or uprobe:PATH:FUNCTION");
    }
    event.name = fmt::format("{}:{}", trim(first.before), trim(second.before));
    event.mode_is_set = false;
    return single(std::move(event), second.after);
}

std::optional<Resolved> Resolver::address_event(std::string_view text) {
    const std::string kind = lower(cut(text, ':').before);
    const bool on_return = kind == "kretprobe" || kind == "uretprobe";
    const bool in_file = kind == "uprobe" || kind == "uretprobe";
    if (kind != "mem" && kind != "kprobe" && kind != "usdt" && !on_return && !in_file) {
        return std::nullopt;
    }
    const auto [body, modifiers] = split_modifiers(text, kind == "usdt" ? 4 : in_file ? 3 : 2);
    const auto [prefix, place, has_place] = cut(body, ':');
    if (kind == "mem") {
        Event event = breakpoint_event(place);
        event.name = body;
        return single(std::move(event), modifiers);
    }
    std::vector<Event> events = kind == "usdt" ? usdt_events(kernel_, files_, place)
                                : in_file      ? uprobe_events(kernel_, files_, place, on_return)
                                          : kprobe_events(kernel_, place, on_return, kallsyms_);
    for (Event &event : events) {
        event.name = fmt::format("{}:{}", prefix, event.name);
    }
    return Resolved{std::move(events), std::string(modifiers)};
}

Resolved Resolver::event_with_terms(const WrittenEvent &written) {
    const std::string_view head = written.head;
    const std::string_view terms = written.terms.value_or("");
    const bool has_colon = head.find(':') != std::string_view::npos;
    if (!has_colon && has_wildcards(head)) {
        return {on_matching_pmus(head, terms), std::string(written.tail)};
    }
    const std::string name = fmt::format("{}{}", head, shown_terms(terms));
    Resolved resolved;
    if (has_colon || generic_or_raw(head)) {
        resolved = without_terms(head);
    } else if (const std::vector<Pmu> pmus = pmus_called(head); !pmus.empty()) {
        return single(on_pmus(pmus, terms, name), written.tail);
    } else if (const auto found = pmus_by_event().find(lower(head));
               found != pmus_by_event().end()) {
        return single(on_pmus(found->second, fmt::format("{},{}", head, terms), name),
                      written.tail);
    } else if (auto event = vendor(head)) {
        resolved = single(std::move(*event), "");
    } else {
        std::vector<std::string> names;
        std::ranges::transform(all_pmus(), std::back_inserter(names), &Pmu::name);
        throw unknown(
            fmt::format("this machine has no PMU {}{}", quote(head), suggest(head, names)));
    }
    for (Event &event : resolved.events) {
        event.name += shown_terms(terms);
        for (Encoding &encoding : event.encodings) {
            apply_terms(terms, nullptr, encoding.attr, event);
        }
    }
    resolved.modifiers += written.tail;
    return resolved;
}

// As in perf, the pattern may leave out "uncore_", and PMUs that lack the terms are passed over.
std::vector<Event> Resolver::on_matching_pmus(std::string_view pattern, std::string_view terms) {
    const std::string glob(pattern);
    std::vector<Pmu> pmus;
    std::vector<Event> apart;
    Error failure = unknown(fmt::format("no PMU of this machine matches {}", quote(pattern)));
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

std::optional<Event> Resolver::generic_or_raw(std::string_view name) {
    if (const auto known = find_generic_event(name)) {
        return generic(*known);
    }
    const auto code = parse_raw_code(name);
    if (!code) {
        return tool_event(name);
    }
    Event event = on_every_core(PERF_TYPE_RAW, *code);
    event.name = name;
    return event;
}

Event Resolver::generic(const GenericEvent &generic) {
    Event event = generic.type == PERF_TYPE_SOFTWARE
                      ? Event{.encodings = {{{.type = generic.type, .config = generic.config}}}}
                      : on_every_core(generic.type, generic.config);
    event.name = generic.name;
    event.unit = generic.unit;
    return event;
}

Event Resolver::on_every_core(uint32_t type, uint64_t config) {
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

std::vector<Pmu> Resolver::pmus_called(std::string_view name) {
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

Event Resolver::on_pmus(const std::vector<Pmu> &pmus, std::string_view terms, std::string name) {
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

void Resolver::add_encoding(Event &event, const perf_event_attr &attr, const Pmu &pmu) {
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

Event Resolver::bare_name(std::string_view name) {
    if (const auto found = pmus_by_event().find(lower(name)); found != pmus_by_event().end()) {
        return on_pmus(found->second, name, found->first);
    }
    if (auto event = vendor(name)) {
        return std::move(*event);
    }
    std::vector<std::string> names;
    for (const GenericEvent &generic : generic_events()) {
        names.push_back(generic.name);
        names.emplace_back(generic.alias);
    }
    for (const ToolEventName &tool : tool_events) {
        names.emplace_back(tool.name);
    }
    for (const Preset &preset : presets()) {
        names.emplace_back(preset.name);
    }
    for (const auto &[known, pmus] : pmus_by_event()) {
        names.push_back(known);
    }
    for (const VendorEvent &event : vendor_events()) {
        names.emplace_back(split(event.name, ':')[2]); // pmu::EVENT:MASK
    }
    const std::string hint = suggest(name, names);
    throw unknown("no event has this name" +
                  (hint.empty() ? "; 'perfattach list' shows the names" : hint));
}

std::vector<Event> Resolver::tracepoints(std::string_view pattern) {
    const Tracefs &tracefs = tracefs_ ? *tracefs_ : tracefs_.emplace(kernel_);
    std::vector<Event> events;
    for (const std::string &name :
         has_wildcards(pattern) ? tracefs.matching(pattern) : std::vector{std::string(pattern)}) {
        if (const auto id = tracefs.id(name)) {
            events.push_back({.name = name,
                              .source = Source::tracepoint,
                              .encodings = {{{.type = PERF_TYPE_TRACEPOINT, .config = *id}}},
                              .subject = name});
        }
    }
    if (events.empty()) {
        if (!all_tracepoints_) {
            all_tracepoints_ = tracefs.matching("*:*");
        }
        throw unknown("this kernel has no such tracepoint" + suggest(pattern, *all_tracepoints_));
    }
    return events;
}

std::optional<Event> Resolver::vendor(std::string_view name) {
    const auto attr = encode_vendor_event(name);
    if (!attr) {
        return std::nullopt;
    }
    Event event = from_attr(*attr);
    event.name = name;
    event.mode_is_set = attr->exclude_user || attr->exclude_kernel;
    return event;
}

Event Resolver::from_attr(const perf_event_attr &attr) {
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
void Resolver::mark_topdown_metrics(Event &event) {
    for (Encoding &encoding : event.encodings) {
        if (event.source == Source::core && is_topdown_metric(encoding.attr) && !cores().empty()) {
            encoding.needs_slots =
                encoding.home.value_or(cores().front()).event("slots").has_value();
        }
    }
}

const std::vector<Pmu> &Resolver::cores() {
    if (!cores_) {
        cores_ = Pmu::cores(kernel_);
    }
    return *cores_;
}

const std::vector<Pmu> &Resolver::all_pmus() {
    return all_pmus_ ? *all_pmus_ : all_pmus_.emplace(Pmu::all(kernel_));
}

const std::map<std::string, std::vector<Pmu>> &Resolver::pmus_by_event() {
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
