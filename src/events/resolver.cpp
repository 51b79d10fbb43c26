// SPDX-License-Identifier: MIT
#include "events/resolver.hpp"

#include "base/text.hpp"
#include "events/modifiers.hpp"
#include "events/probes.hpp"
#include "events/terms.hpp"
#include "events/uprobes.hpp"
#include "events/usdt.hpp"
#include "events/vendor.hpp"

#include <algorithm>

namespace perfattach {
namespace {

// Whether the event is unavailable here, as opposed to a syntax error or a lack of resources.
bool is_unavailable(const Error &error) {
    const perfattach_reason reason = error.reason();
    return reason == PERFATTACH_REASON_UNKNOWN_EVENT || reason == PERFATTACH_REASON_UNSUPPORTED ||
           reason == PERFATTACH_REASON_NOT_MOUNTED || reason == PERFATTACH_REASON_PERMISSION;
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

// A braced list would copy the event.
Resolved single(Event &&event, std::string_view modifiers) {
    Resolved resolved{.modifiers = std::string(modifiers)};
    resolved.events.push_back(std::move(event));
    return resolved;
}

} // namespace

Resolved Resolver::resolve(std::string_view text) {
    try {
        const WrittenEvent written = split_event(text);
        Resolved resolved = written.terms ? event_with_terms(written) : without_terms(text);
        pmus_.mark_topdown_metrics(resolved.events.front());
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
    if (auto resolved = generic_or_raw(trim(halves.before), halves.after)) {
        return std::move(*resolved);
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
            throw unknown_event("no vendor event or tracepoint of this machine has this name");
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
                      ? pmus_.on_every_core(*type, *config)
                      : pmus_.from_attr({.type = static_cast<uint32_t>(*type), .config = *config});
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
        return {pmus_.on_matching_pmus(head, terms), std::string(written.tail)};
    }
    const std::string name = fmt::format("{}{}", head, shown_terms(terms));
    Resolved resolved;
    if (has_colon || generic_or_raw(head, "")) {
        resolved = without_terms(head);
    } else if (const std::vector<Pmu> pmus = pmus_.pmus_called(head); !pmus.empty()) {
        return single(pmus_.on_pmus(pmus, terms, name), written.tail);
    } else if (const auto found = pmus_.pmus_by_event().find(lower(head));
               found != pmus_.pmus_by_event().end()) {
        return single(pmus_.on_pmus(found->second, fmt::format("{},{}", head, terms), name),
                      written.tail);
    } else if (auto event = vendor(head)) {
        resolved = single(std::move(*event), "");
    } else {
        std::vector<std::string> names;
        std::ranges::transform(pmus_.all_pmus(), std::back_inserter(names), &Pmu::name);
        throw unknown_event(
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

std::optional<Resolved> Resolver::generic_or_raw(std::string_view name,
                                                 std::string_view modifiers) {
    if (auto known = find_generic_event(name)) {
        return single(pmus_.generic(std::move(*known)), modifiers);
    }
    if (const auto code = parse_raw_code(name)) {
        Event event = pmus_.on_every_core(PERF_TYPE_RAW, *code);
        event.name = name;
        return single(std::move(event), modifiers);
    }
    auto tool = tool_event(name);
    return tool ? std::optional(single(std::move(*tool), modifiers)) : std::nullopt;
}

Event Resolver::bare_name(std::string_view name) {
    if (const auto found = pmus_.pmus_by_event().find(lower(name));
        found != pmus_.pmus_by_event().end()) {
        return pmus_.on_pmus(found->second, name, found->first);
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
    for (const auto &[known, pmus] : pmus_.pmus_by_event()) {
        names.push_back(known);
    }
    for (const VendorEvent &event : vendor_events()) {
        names.emplace_back(split(event.name, ':')[2]); // pmu::EVENT:MASK
    }
    const std::string hint = suggest(name, names);
    throw unknown_event("no event has this name" +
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
        throw unknown_event("this kernel has no such tracepoint" +
                            suggest(pattern, *all_tracepoints_));
    }
    return events;
}

std::optional<Event> Resolver::vendor(std::string_view name) {
    const auto attr = encode_vendor_event(name);
    if (!attr) {
        return std::nullopt;
    }
    Event event = pmus_.from_attr(*attr);
    event.name = name;
    event.mode_is_set = attr->exclude_user || attr->exclude_kernel;
    return event;
}

} // namespace perfattach
