// SPDX-License-Identifier: MIT
// Lays out the metrics' events in groups.
#include "metrics/metrics.hpp"

#include "base/text.hpp"
#include "events/parser.hpp"
#include "kernel/fs/files.hpp"

#include <algorithm>
#include <map>

namespace perfattach {
namespace {

// The events of one group, as they are written.
struct MetricGroup {
    std::vector<std::string> events;
    std::string modifiers;
    bool may_multiplex = false;
    size_t first_event = 0;

    size_t position(const std::string &event) const {
        return std::ranges::find(events, event) - events.begin();
    }
    // Software events would lose their exact counts in a group that has to wait for counters.
    bool covers(const MetricGroup &other) const {
        return modifiers == other.modifiers && may_multiplex == other.may_multiplex &&
               std::ranges::all_of(
                   other.events, [&](const auto &each) { return position(each) < events.size(); });
    }
};

Event formula_event(const Kernel &kernel, const std::string &name) {
    if (name.find_first_of("{}@") != std::string::npos || name.ends_with(',')) {
        throw syntax_error("{} is not one event", quote(name));
    }
    try {
        std::vector<EventGroup> groups = parse_events(kernel, name);
        if (groups.size() != 1) {
            throw syntax_error("{} is several events; add them up one by one", quote(name));
        }
        return std::move(groups.front().front());
    } catch (const Error &error) {
        const bool may_subtract = error.reason() == PERFATTACH_REASON_UNKNOWN_EVENT &&
                                  name.find('-') != std::string::npos;
        throw Error(error.code(), error.reason(), "{}{}", error.what(),
                    may_subtract ? " (to subtract, put spaces around the minus)" : "");
    }
}

using EventsByName = std::map<std::string, Event>;

// The group that the metric would have by itself.
MetricGroup own_group(const Kernel &kernel, const Metrics::Metric &metric,
                      EventsByName &known) try {
    MetricGroup group{metric.parsed.events(), metric.modifiers};
    for (const std::string &name : group.events) {
        if (!known.contains(name)) {
            check_event_count(known.size() + 1);
            known.emplace(name, formula_event(kernel, name));
        }
        group.may_multiplex |= known.at(name).may_multiplex();
    }
    return group;
} catch (const Error &error) {
    throw error.within("metric " + quote(metric.name));
}

// The parts of topdown add up only if they count at the same times.
void unite_topdown(std::span<const Metrics::Metric> metrics, std::span<MetricGroup> groups) {
    const auto is_topdown = [&](size_t i) {
        return metrics[i].is_builtin() && metrics[i].name.starts_with("topdown-");
    };
    for (size_t i = 1; i < groups.size(); i++) {
        if (!is_topdown(i - 1) || !is_topdown(i) ||
            groups[i - 1].modifiers != groups[i].modifiers) {
            continue;
        }
        for (const std::string &event : groups[i - 1].events) {
            if (groups[i].position(event) == groups[i].events.size()) {
                groups[i].events.push_back(event);
            }
        }
    }
}

const MetricGroup &widest_cover(const MetricGroup &group, std::span<const MetricGroup> others) {
    const MetricGroup *widest = &group;
    for (const MetricGroup &other : others) {
        if (other.events.size() > widest->events.size() && other.covers(group)) {
            widest = &other;
        }
    }
    return *widest;
}

} // namespace

// A metric uses another's group if that has all its events.
void Metrics::make_groups(const Kernel &kernel) {
    EventsByName known;
    std::vector<MetricGroup> own;
    own.reserve(metrics_.size());
    for (const Metric &metric : metrics_) {
        own.push_back(own_group(kernel, metric, known));
    }
    // One group for topdown takes nearly all the counters. Beside the watchdog it would open, and
    // never run.
    if (read_integer(kernel.proc("sys/kernel/nmi_watchdog")).value_or(0) == 0) {
        unite_topdown(metrics_, own);
    }
    std::vector<MetricGroup> groups;
    for (size_t i = 0; i < own.size(); i++) {
        auto group = std::ranges::find_if(groups, [&](auto &each) { return each.covers(own[i]); });
        if (group == groups.end() && !own[i].events.empty()) {
            group = groups.insert(group, widest_cover(own[i], own));
            group->first_event = scales_.size();
            for (const std::string &name : group->events) {
                scales_.push_back(known.at(name).scale);
            }
            check_event_count(scales_.size());
            event_string_ += fmt::format("{}{{{}}}:W{}", groups.size() > 1 ? "," : "",
                                         join(group->events, ","), group->modifiers);
        }
        for (const std::string &name : metrics_[i].parsed.events()) {
            metrics_[i].inputs.push_back(group->first_event + group->position(name));
        }
    }
}

} // namespace perfattach
