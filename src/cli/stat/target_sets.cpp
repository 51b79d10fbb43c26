// SPDX-License-Identifier: MIT
#include "cli/stat/target_sets.hpp"

#include "cli/stat/tasks.hpp"

#include <fmt/format.h>
#include <linux/perf_event.h>

namespace perfattach::cli {
namespace {

perf_set_opts stat_set_options(const StatOptions &options, pid_t id) {
    const Target &target = options.target;
    perf_set_opts opts = set_options(target, id);
    opts.flags |= PERF_SET_BEST_EFFORT;
    if (options.delay) {
        opts.flags &= ~PERF_SET_START_ON_EXEC;
    }
    if (options.reads_each_cpu() && target.is_task()) {
        opts.flags |= PERF_SET_PER_CPU;
    }
    if (options.rows_per == RowsPer::thread && target.tids.empty()) {
        opts.flags |= PERF_SET_PER_THREAD;
    }
    // Without this flag, the set would notice a CPU that comes online only at a read.
    if (!target.is_task()) {
        opts.flags |= PERF_SET_WATCH_CPUS;
    }
    return opts;
}

// A set has one value for a tool event, so a thread's row would read as if it had not run.
void mark_tool_events(PlaceReading &thread) {
    for (StatRow &row : thread.rows) {
        const perf_set_event &event = *row.event;
        if (event.type == PERF_TYPE_SOFTWARE && event.config == PERF_COUNT_SW_DUMMY &&
            std::string_view(event.unit) == "ns" && !row.has_value()) {
            row.count.state = PERF_SET_STATE_UNSUPPORTED;
            row.reason = PERFATTACH_REASON_UNSUPPORTED;
            row.message = fmt::format("{}: it is not measured for each thread", event.name);
        }
    }
}

} // namespace

TargetSets::TargetSets(const std::string &events, const StatOptions &options, pid_t pid)
    : options_(options), cpu_places_(options.rows_per) {
    const Target &target = options.target;
    const std::vector<pid_t> ids = !target.tids.empty() ? target.tids
                                   : target.pid != 0    ? distinct_processes(target)
                                                        : std::vector{pid};
    for (const pid_t id : ids) {
        const EventSet &set = sets_.emplace_back(events, stat_set_options(options, id));
        // A pattern for probes can match other functions in each process's own files.
        if (set.events().size() != sets_.front().events().size()) {
            throw Failure(fmt::format("the list stands for different events in {} and {}; count "
                                      "each by itself",
                                      ids.front(), id));
        }
    }
    for (const pid_t tid : target.tids) {
        identify_thread(listed_threads_.emplace_back(Place{.tid = tid}));
    }
}

void TargetSets::start() {
    std::ranges::for_each(sets_, &EventSet::start);
}

void TargetSets::stop() {
    std::ranges::for_each(sets_, &EventSet::stop);
}

std::vector<PlaceReading> TargetSets::take() {
    return options_.rows_per == RowsPer::thread ? take_threads() : take_sums();
}

std::vector<PlaceReading> TargetSets::take_sums() {
    const auto reader =
        options_.reads_each_cpu() ? perf_set_group_delta_per_cpu : perf_set_group_delta;
    std::vector<perf_set_count> counts;
    for (EventSet &set : sets_) {
        for (const perf_set_count &count : set.read(reader)) {
            // All the sets run for the same time, which must not be summed.
            if (&set == &sets_.front() ||
                !std::string_view(events()[count.event].name).starts_with("duration_time")) {
                counts.push_back(count);
            }
        }
    }
    if (options_.rows_per == RowsPer::cpu) {
        move_percore_counts(counts);
    }
    Explanations explanations([&](uint32_t event) { return explain(event); });
    return cpu_places_.sum(counts, events(), explanations);
}

std::vector<PlaceReading> TargetSets::take_threads() {
    std::vector<PlaceReading> places;
    for (size_t i = 0; i < sets_.size(); ++i) {
        EventSet &set = sets_[i];
        Explanations explanations([&](uint32_t event) { return set.explain(event); });
        const auto add = [&](const Place &thread, std::span<const perf_set_count> counts) {
            places.push_back({thread});
            for (const perf_set_count &count : counts) {
                places.back().rows.push_back(explained_row(count, events(), explanations));
            }
        };
        if (!listed_threads_.empty()) {
            identify_thread(listed_threads_[i]);
            add(listed_threads_[i], set.read(perf_set_group_delta));
            continue;
        }
        const EventSet::ThreadCounts read = set.delta_per_thread();
        std::span counts(read.counts);
        for (const perf_set_thread &thread : read.threads) {
            add({.pid = thread.pid, .tid = thread.tid, .comm = thread.name},
                counts.first(events().size()));
            mark_tool_events(places.back());
            counts = counts.subspan(events().size());
        }
    }
    return places;
}

// That one task was idle says nothing of a sum.
perfattach_error TargetSets::explain(uint32_t event) {
    for (EventSet &set : sets_) {
        const perfattach_error why = set.explain(event);
        if (why.reason != PERFATTACH_REASON_NONE && why.reason != PERFATTACH_REASON_IDLE) {
            return why;
        }
    }
    return {};
}

} // namespace perfattach::cli
