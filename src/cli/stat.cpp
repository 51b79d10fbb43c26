// SPDX-License-Identifier: MIT
#include "commands.hpp"
#include "output.hpp"
#include "run.hpp"
#include "stat_table.hpp"
#include "text.hpp"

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
    // With no reads to prompt it, the set would not notice a CPU that comes online.
    if (!options.target.is_task()) {
        opts.flags |= PERF_SET_WATCH_CPUS;
    }
    return {event_list(options), opts};
}

} // namespace

int run_stat(const StatOptions &options) {
    const Target &target = options.target;
    Output output(options.output, target.command.empty() ? STDOUT_FILENO : STDERR_FILENO);
    Run run(target);
    EventSet set = open_set(options, run.target_pid());
    StatTable table(options, set.events());

    StatReading reading{};
    const auto report = [&] {
        const std::chrono::duration<double> now = run.elapsed();
        reading = {take_rows(set, options.per_cpu), now, now - reading.time};
        output.write(options.json
                         ? stat_json(reading, options.interval.has_value(), options.per_cpu)
                         : table.rows(reading));
    };

    if (target.kind() != Target::Kind::command) {
        set.start();
    }
    run.begin();
    if (const auto interval = options.interval) {
        // Every deadline is a multiple of the interval, so one late row does not delay the rest.
        while (run.wait_until((run.elapsed() / *interval + 1) * *interval)) {
            report();
        }
    } else {
        run.wait();
    }
    set.stop();
    report();
    if (!options.json) {
        output.write(table.footer(reading.time, run.command_ending()));
    }
    return run.finish();
}

} // namespace perfattach::cli
