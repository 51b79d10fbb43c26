// SPDX-License-Identifier: MIT
#include "events/parser.hpp"

#include "base/event_syntax.hpp"
#include "base/text.hpp"
#include "events/modifiers.hpp"
#include "events/resolver.hpp"

#include <perfattach/set.h>

namespace perfattach {
namespace {

const Preset &find_preset(std::string_view name) {
    std::vector<std::string> names;
    for (const Preset &preset : presets()) {
        if (preset.name == lower(name)) {
            return preset;
        }
        names.emplace_back(preset.name);
    }
    throw Error(ENOENT, PERFATTACH_REASON_UNKNOWN_EVENT, "there is no preset {}; there are {}",
                quote(name), join(names, ", "));
}

class Parser {
public:
    Parser(const Kernel &kernel, const ProbeScope &scope) : resolver_(kernel, scope) {}

    std::vector<EventGroup> parse(std::span<const WrittenGroup> items) {
        try {
            for (const WrittenGroup &item : items) {
                if (!item.braced && item.events.front().starts_with('@')) {
                    add_preset(item.events.front());
                } else {
                    add_group(item, false);
                }
            }
        } catch (const Error &error) {
            throw error.reason() == PERFATTACH_REASON_LIMIT ? error : error.on_event(count_);
        }
        return std::move(groups_);
    }

private:
    void add_preset(std::string_view text) {
        const Halves halves = cut(text, ':');
        for (WrittenGroup &item : split_event_string(find_preset(trim(halves.before)).events)) {
            item.modifiers = halves.after;
            add_group(item, true);
        }
    }

    void add_group(const WrittenGroup &item, bool optional) {
        if (!item.name.empty() && find_generic_event(item.name)) {
            throw syntax_error("a comma is missing between {} and its '{{'", quote(item.name));
        }
        const size_t first = count_;
        for (const std::string_view text : item.events) {
            if (text.starts_with('@')) {
                throw syntax_error("the preset {} cannot stand inside braces", quote(text));
            }
            Resolved resolved = resolver_.resolve(text);
            check_event_count(count_ + resolved.events.size());
            for (Event &event : resolved.events) {
                const bool leads = !item.braced || count_ == first;
                apply_modifiers(event, resolved.modifiers, item.modifiers, leads);
                event.optional |= optional;
                if (leads) {
                    groups_.emplace_back().reserve(item.events.size());
                }
                groups_.back().push_back(std::move(event));
                count_++;
            }
        }
    }

    Resolver resolver_;
    std::vector<EventGroup> groups_;
    size_t count_ = 0;
};

} // namespace

std::vector<EventGroup> parse_events(const Kernel &kernel, std::string_view text,
                                     const ProbeScope &scope) {
    if (text.size() > PERF_SET_MAX_EVENTS_LENGTH) {
        throw Error(E2BIG, PERFATTACH_REASON_LIMIT,
                    "the event string is longer than the limit of {} bytes; use several sets",
                    PERF_SET_MAX_EVENTS_LENGTH);
    }
    const std::vector<WrittenGroup> items = split_event_string(text);
    size_t written = 0;
    for (const WrittenGroup &item : items) {
        written += item.events.size();
    }
    check_event_count(written);
    return Parser(kernel, scope).parse(items);
}

std::vector<EventGroup> events_from_attrs(const Kernel &kernel,
                                          std::span<const perf_event_attr> attrs,
                                          std::span<const uint32_t> group_numbers) {
    PmuEvents pmus(kernel);
    std::vector<EventGroup> groups;
    for (size_t i = 0; i < attrs.size(); i++) {
        const size_t number = group_numbers.empty() ? i : group_numbers[i];
        if (number == groups.size()) {
            groups.emplace_back();
        } else if (number + 1 != groups.size()) {
            throw invalid_argument("event {} has group number {}; the numbers start at 0, and each "
                                   "is the one before it or one more",
                                   i, number)
                .on_event(i);
        }
        groups.back().emplace_back(pmus.from_attr(attrs[i])).verbatim = true;
    }
    return groups;
}

void check_event_count(size_t count) {
    if (count > PERF_SET_MAX_EVENTS) {
        throw Error(E2BIG, PERFATTACH_REASON_LIMIT,
                    "there are more events than the limit of {}; use several sets",
                    PERF_SET_MAX_EVENTS);
    }
}

} // namespace perfattach
