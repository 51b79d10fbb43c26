// SPDX-License-Identifier: MIT
// What the subcommands' flags share. CLI11 compiles slowly, so only main.cpp includes this.
#pragma once

#include "base/error.hpp"
#include "base/event_syntax.hpp"
#include "cli/commands.hpp"
#include "cli/common/failure.hpp"
#include "cli/common/numbers.hpp"
#include "cli/common/text.hpp"

#include <CLI/CLI.hpp>

#include <algorithm>
#include <climits>

namespace perfattach::cli {

using Words = std::vector<std::string>;

// Calls `store` with the flag's long name, for error messages, and each value as it was typed.
template <typename Store>
CLI::Option *add_value(CLI::App &app, const std::string &names, const char *value_name,
                       const char *help, Store store) {
    const auto take = [flag = nonempty_pieces(names, ',').back(), store](const Words &values) {
        for (const std::string &value : values) {
            store(flag, value);
        }
        return true;
    };
    return app.add_option(names, take, help)->type_name(value_name);
}

inline auto text_into(std::optional<std::string> &place) {
    return [&place](const std::string &, const std::string &text) { place = text; };
}

inline auto texts_into(Words &place) {
    return [&place](const std::string &, const std::string &text) { place.push_back(text); };
}

template <typename Number>
auto count_into(Number &place, uint64_t most) {
    return [&place, most](const std::string &flag, const std::string &text) {
        place = static_cast<Number>(parse_count(flag, text, most));
    };
}

// An empty list becomes one invalid element, so that it is not taken to mean "no filter".
inline Words comma_list(const std::string &text) {
    const Words pieces = nonempty_pieces(text, ',');
    return pieces.empty() ? Words{text} : pieces;
}

template <typename Number>
auto size_into(Number &place, uint64_t most) {
    return [&place, most](const std::string &flag, const std::string &text) {
        place = static_cast<Number>(parse_size(flag, text, most));
    };
}

inline auto time_into(std::optional<std::chrono::nanoseconds> &place, const char *default_unit) {
    return [&place, default_unit](const std::string &flag, const std::string &text) {
        place = parse_time(flag, text, default_unit);
    };
}

inline auto pids_into(Target &target) {
    return [&target](const std::string &flag, const std::string &text) {
        const std::vector<pid_t> pids = parse_ids(flag, text);
        target.pid = pids.front();
        target.more_pids.assign(pids.begin() + 1, pids.end());
    };
}

enum class Pids : uint8_t { one, list };

inline void add_target_flags(CLI::App &app, Target &target, Pids pids = Pids::one) {
    auto *all = app.add_flag("-a,--all-cpus", target.all_cpus, "The whole system");
    auto *pid = pids == Pids::list
                    ? add_value(app, "-p,--pid", "PIDS", "Running processes, until all have ended",
                                pids_into(target))
                    : add_value(app, "-p,--pid", "PID", "A running process, until it ends",
                                count_into(target.pid, INT_MAX));
    auto *cgroup =
        add_value(app, "-G,--cgroup", "CGROUP",
                  "A cgroup: its directory, or its path below the mount", text_into(target.cgroup));
    // perf asks for -a along with -G, so that pair is allowed.
    pid->excludes(all, cgroup);
    app.add_flag("-i,--no-inherit", target.no_inherit,
                 "Leave out the descendants of the process or command")
        ->excludes(all, cgroup);
    add_value(app, "-C,--cpu", "CPUS", "Only on these CPUs, such as 0-3,8", text_into(target.cpus));
    add_value(app, "-d,--duration", "SECONDS", "Stop after this long",
              time_into(target.duration, "s"));
}

inline void add_rate_flags(CLI::App &app, const char *help, uint64_t &hz, uint64_t &period) {
    auto *rate = add_value(app, "-F,--freq", "HZ", help, count_into(hz, INT_MAX));
    add_value(app, "-c,--count", "PERIOD", "Or: once in this many events",
              count_into(period, INT64_MAX))
        ->excludes(rate);
}

inline std::string filtered(const std::string &events, const std::string &filter) {
    try {
        return with_term(events, "filter", filter);
    } catch (const perfattach::Error &error) {
        throw Failure(error.what(), exit_usage);
    }
}

inline constexpr const char *filter_help =
    "Only the hits of the tracepoints before it that pass this";

// As in perf, a filter is for the events of the -e before it.
inline CLI::Option *add_event_flags(CLI::App &app, Words &events) {
    auto *event = add_value(app, "-e,--event", "LIST", "Events, as for perf stat; may be repeated",
                            texts_into(events))
                      ->take_all();
    const auto apply = [&app, &events, event](const Words &filters) {
        size_t before = 0;
        auto filter = filters.begin();
        for (const CLI::Option *option : app.parse_order()) {
            before += option == event ? 1 : 0;
            if (option->check_lname("filter") && !events.empty()) {
                std::string &list = events[std::max<size_t>(before, 1) - 1];
                list = filtered(list, *filter++);
            }
        }
        return true;
    };
    app.add_option("--filter", apply, filter_help)->type_name("FILTER")->take_all()->needs(event);
    return event;
}

inline void add_json_flag(CLI::App &app, bool &json) {
    app.add_flag("-j,--json", json, "Write one JSON object per line");
}

} // namespace perfattach::cli
