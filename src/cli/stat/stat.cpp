// SPDX-License-Identifier: MIT
#include "cli/common/output.hpp"
#include "cli/common/run.hpp"
#include "cli/common/text.hpp"
#include "cli/stat/cgroup_table.hpp"
#include "cli/stat/table.hpp"

#include <fmt/format.h>

namespace perfattach::cli {
namespace {

std::string event_list(const StatOptions &options) {
    if (!options.events.empty()) {
        return join(options.events, ",");
    }
    // Each pair is a group, so that its ratio holds under multiplexing.
    return std::string(options.target.is_task() ? "task-clock" : "cpu-clock") +
           ",context-switches,cpu-migrations,page-faults"
           ",{cycles,instructions},{branches,branch-misses}";
}

EventSet open_set(const StatOptions &options, pid_t pid) {
    perf_set_opts opts = set_options(options.target, pid);
    opts.flags |= PERF_SET_BEST_EFFORT;
    if (options.per_cpu && options.target.is_task()) {
        opts.flags |= PERF_SET_PER_CPU;
    }
    // Without this flag, the set would notice a CPU that comes online only at a read.
    if (!options.target.is_task()) {
        opts.flags |= PERF_SET_WATCH_CPUS;
    }
    return {event_list(options), opts};
}

// Reports after each interval, and once more when the run is over and the counting has stopped.
void count_and_report(const StatOptions &options, Run &run, Output &output, auto &counting,
                      auto report) {
    if (options.target.kind() != Target::Kind::command) {
        counting.start();
    }
    run.begin();
    if (const auto interval = options.interval) {
        // Every deadline is a multiple of the interval, so one late row does not delay the rest.
        while (run.wait_until((run.elapsed() / *interval + 1) * *interval)) {
            report();
            output.commit();
        }
    } else {
        run.wait();
    }
    counting.stop();
    report();
}

void stat_target(const StatOptions &options, Run &run, Output &output) {
    EventSet set = open_set(options, run.target_pid());
    StatTable table(options, set.events());
    StatReading reading{};
    count_and_report(options, run, output, set, [&] {
        const std::chrono::duration<double> now = run.elapsed();
        reading = {take_rows(set, options.per_cpu), now, now - reading.time};
        output.write(options.json ? stat_json(reading.rows, now, options) : table.rows(reading));
    });
    if (!options.json) {
        output.write(table.footer(reading.time, run.command_ending()));
    }
}

void stat_each_cgroup(const StatOptions &options, Run &run, Output &output) {
    CgroupMeter meter(event_list(options), options);
    if (const perfattach_error fallback = meter.info().fallback; fallback.code != 0) {
        tell(fmt::format("using ordinary events for each cgroup: {}", fallback.message));
    }
    CgroupTable table(options, meter.events());
    // A command's own output would be wiped with the screen.
    const bool is_live = options.interval && output.is_terminal() && options.target.command.empty();
    uint32_t overflowed = 0;
    count_and_report(options, run, output, meter, [&] {
        const std::chrono::duration<double> now = run.elapsed();
        const std::vector<CgroupReading> cgroups = meter.take();
        overflowed = std::max(overflowed, meter.overflowed());
        std::string text;
        if (options.json) {
            for (const CgroupReading &cgroup : cgroups) {
                text += stat_json(cgroup.rows, now, options, &cgroup);
            }
        } else if (is_live) {
            constexpr const char *clear_screen = "\033[H\033[J";
            text = clear_screen + table.text(cgroups, now, output.terminal_lines() - 1);
        } else {
            text = table.text(cgroups, now, SIZE_MAX);
        }
        output.write(text);
    });
    if (overflowed > 0) {
        tell(fmt::format("{} found no room in the table; raise --max-cgroups",
                         count_of(overflowed, "cgroup", "cgroups")));
    }
}

} // namespace

int run_stat(const StatOptions &options) {
    Output output(options.output, options.target.command.empty() ? STDOUT_FILENO : STDERR_FILENO);
    Run run(options.target);
    (options.each_cgroup ? stat_each_cgroup : stat_target)(options, run, output);
    output.commit();
    return run.finish();
}

} // namespace perfattach::cli
