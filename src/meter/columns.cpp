// SPDX-License-Identifier: MIT
#include "meter/columns.hpp"

#include "events/parser.hpp"
#include "set/set.hpp"

#include <perfattach/meter.h>

#include <algorithm>

namespace perfattach {
namespace {

static_assert(METER_MAX_COUNTERS == 2 * PERFATTACH_METER_MAX_EVENTS + 1 &&
              METER_MAX_WORDS == METER_MAX_COUNTERS + 1 + PERFATTACH_METER_MAX_EVENTS);

void mark_unsupported(std::vector<EventGroup> &events) {
    size_t count = 0;
    for (EventGroup &group : events) {
        count += group.size();
        for (Event &event : group) {
            if ((event.source == Source::uncore || event.is_level) && !event.unsupported) {
                event.unsupported =
                    Error(EINVAL, PERFATTACH_REASON_UNSUPPORTED,
                          "it counts a level, or a whole socket or device, which a meter cannot "
                          "share out; count it with a set");
            }
            if (event.source == Source::tool) {
                event.unsupported = Error(EINVAL, PERFATTACH_REASON_UNSUPPORTED,
                                          "the kernel does not count it; count it with a set");
            }
            if (!event.more_sites().empty()) {
                event.unsupported = Error(EINVAL, PERFATTACH_REASON_UNSUPPORTED,
                                          "it has several definitions, and a meter takes one; give "
                                          "the place as a number");
            }
        }
    }
    if (count > PERFATTACH_METER_MAX_EVENTS) {
        throw Error(E2BIG, PERFATTACH_REASON_LIMIT,
                    "there are {} events, but a meter takes at most {}; open several meters", count,
                    PERFATTACH_METER_MAX_EVENTS);
    }
}

bool needs_timer(const EventGroup &group) {
    return std::ranges::any_of(group, &Event::may_multiplex);
}

} // namespace

Columns::Columns(const Kernel &kernel, std::vector<EventGroup> events, const SetOptions &options) {
    mark_unsupported(events);
    describe(kernel, events, options);
    auto column = columns_.begin();
    std::optional<uint32_t> last_group;
    for (EventGroup &group : events) {
        for (Event &event : group) {
            const Column &described = *column++;
            event.optional = event.is_weak = false;
            if (described.unsupported) {
                continue;
            }
            // The trial has split the weak groups that do not fit.
            if (std::exchange(last_group, described.description.group) !=
                described.description.group) {
                supported_.emplace_back();
            }
            supported_.back().push_back(std::move(event));
        }
    }
    lay_out(parse_events(kernel, "cpu-clock").front().front());
    RowFormat format{{}, settings_.words, settings_.has_timers != 0};
    for (const Column &each : columns_) {
        format.events.push_back(
            {static_cast<uint8_t>(each.value), static_cast<uint8_t>(each.running),
             static_cast<uint8_t>(each.enabled), !each.unsupported, each.description.flags});
    }
    format_ = std::make_shared<RowFormat>(std::move(format));
}

void Columns::describe(const Kernel &kernel, const std::vector<EventGroup> &events,
                       const SetOptions &options) {
    Set trial(kernel, events, options);
    std::vector<perf_set_event> descriptions(trial.info().events);
    OutArray out(descriptions.data(), descriptions.size(), sizeof(perf_set_event));
    trial.describe_events(out);
    for (perf_set_event &event : descriptions) {
        const bool opened = event.reason == PERFATTACH_REASON_NONE;
        columns_.push_back({std::exchange(event.name, nullptr), std::exchange(event.unit, nullptr),
                            std::exchange(event.file, nullptr), event,
                            opened ? std::nullopt : trial.explain(columns_.size())});
    }
}

void Columns::lay_out(const Event &clock) {
    counters_ = supported_;
    settings_.counters = 1;
    for (EventGroup &group : counters_) {
        if (needs_timer(group)) {
            group.push_back(clock);
            settings_.has_timers = true;
        }
        settings_.counters += group.size();
    }
    counters_.push_back({clock});
    settings_.words = mixed_word() + 1;

    auto column = columns_.begin();
    uint32_t word = 0;
    for (const EventGroup &group : supported_) {
        const bool is_timed = needs_timer(group);
        const uint32_t running = is_timed ? word + group.size() : clock_word();
        const uint32_t enabled = is_timed ? settings_.words++ : clock_word();
        for (size_t member = 0; member < group.size(); member++, column++) {
            while (column->unsupported) {
                column++;
            }
            column->value = word++;
            column->running = running;
            column->enabled = enabled;
        }
        if (is_timed) {
            settings_.enabled_word[word++] = enabled;
        }
    }
}

} // namespace perfattach
