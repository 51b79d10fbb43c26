// SPDX-License-Identifier: MIT
#include "cli/common/output.hpp"
#include "cli/common/run.hpp"
#include "cli/common/text.hpp"
#include "cli/stat/cgroup_table.hpp"
#include "cli/stat/csv.hpp"
#include "cli/stat/json.hpp"
#include "cli/stat/metrics.hpp"
#include "cli/stat/repeats.hpp"
#include "cli/stat/table.hpp"
#include "cli/stat/target_sets.hpp"

#include <fmt/format.h>

namespace perfattach::cli {
namespace {

// What CLI11 cannot check, as it does not see the command.
void check_stat_options(const StatOptions &options) {
    const Target &target = options.target;
    if (options.rows_per == RowsPer::thread && !target.is_task()) {
        throw Failure("--per-thread needs a command, -p or -t as the target; it cannot split the "
                      "system or a cgroup",
                      exit_usage);
    }
    if (options.repeat > 0 && target.command.empty() && !target.duration) {
        throw Failure("--repeat needs a command or --duration, to end each run", exit_usage);
    }
}

std::string event_list(const StatOptions &options, const StatMetrics &metrics) {
    if (options.has_default_events()) {
        // Each pair is a group, so that its ratio holds under multiplexing.
        return std::string(options.target.is_task() ? "task-clock" : "cpu-clock") +
               ",context-switches,cpu-migrations,page-faults"
               ",{cycles,instructions},{branches,branch-misses}";
    }
    std::vector<std::string> lists = options.events;
    if (!options.metrics.empty()) {
        lists.insert(lists.begin(), metrics.event_string());
    }
    return join(lists, ",");
}

// The readings of one target, in the chosen format.
class StatPrinter {
public:
    StatPrinter(const StatOptions &options, std::span<const perf_set_event> events,
                const StatMetrics &metrics)
        : options_(options), table_(options) {
        if (options.separator) {
            csv_.emplace(options, events, metrics.event_count());
        }
    }

    std::string rows(const StatReading &reading, uint32_t runs = 1) {
        return options_.json ? stat_json(reading, options_)
               : csv_        ? csv_->lines(reading)
                             : table_.rows(reading, runs);
    }
    std::string footer(const RunTimes &times) const {
        return options_.json || csv_ ? "" : table_.footer(times);
    }

private:
    const StatOptions &options_;
    StatTable table_;
    std::optional<StatCsv> csv_;
};

void add_run_times(RunTimes &times, const StatOptions &options, const Run &run,
                   std::chrono::duration<double> elapsed) {
    const auto seconds_in = [](const timeval &time) {
        return static_cast<double>(time.tv_sec) + (static_cast<double>(time.tv_usec) / 1e6);
    };
    times.elapsed.add(elapsed.count());
    const std::optional<Child::Ending> ending = run.command_ending();
    // The command's own times would include the delay.
    if (ending && options.target.kind() == Target::Kind::command && !options.delay) {
        times.user.add(seconds_in(ending->usage.ru_utime));
        times.system.add(seconds_in(ending->usage.ru_stime));
    }
    if (ending && ending->signal != 0) {
        times.signal = ending->signal;
    }
}

void begin_counting(const StatOptions &options, Run &run, auto &counting) {
    if (!options.delay) {
        // A command's exec starts its set.
        if (options.target.kind() != Target::Kind::command) {
            counting.start();
        }
        run.begin();
    } else if (run.begin_after(*options.delay)) {
        counting.start();
    } else {
        tell("the run ended within --delay, so nothing was counted");
    }
}

// Reports after each interval, and once more when the run is over and the counting has stopped.
// `report` gets a reading with only its times. Returns the elapsed time.
std::chrono::duration<double> count_and_report(const StatOptions &options, Run &run, Output &output,
                                               auto &counting, auto report) {
    std::chrono::duration<double> reported{};
    const auto report_now = [&] {
        const std::chrono::duration<double> now = run.elapsed();
        report(StatReading{{}, now, now - std::exchange(reported, now)});
    };
    begin_counting(options, run, counting);
    if (const auto interval = options.interval) {
        // Every deadline is a multiple of the interval, so one late row does not delay the rest.
        while (run.wait_until((run.elapsed() / *interval + 1) * *interval)) {
            report_now();
            output.commit();
        }
    } else {
        run.wait();
    }
    counting.stop();
    report_now();
    return reported;
}

int stat_once(const StatOptions &options, const StatMetrics &metrics, Output &output) {
    Run run(options.target);
    TargetSets sets(event_list(options, metrics), options, run.target_pid());
    StatPrinter printer(options, sets.events(), metrics);
    const auto elapsed = count_and_report(options, run, output, sets, [&](StatReading reading) {
        reading.places = sets.take();
        metrics.compute(reading, sets.events());
        output.write(printer.rows(reading));
    });
    RunTimes times;
    add_run_times(times, options, run, elapsed);
    output.write(printer.footer(times));
    output.commit();
    return run.finish();
}

// Adds one run to the means. Returns false if it was cut short: it is then added only if there is
// no other, as it would lower them.
bool count_one_of_many(const StatOptions &options, const StatMetrics &metrics, Run &run,
                       Repeats &repeats, RunTimes &times) {
    const bool is_first = repeats.runs() == 0;
    std::optional<TargetSets> sets;
    try {
        sets.emplace(event_list(options, metrics), options, run.target_pid());
    } catch (const LibraryFailure &failure) {
        if (is_first || failure.reason() != PERFATTACH_REASON_NO_TARGET) {
            throw;
        }
        return false;
    }
    if (!is_first && run.was_cut_short()) {
        return false;
    }
    begin_counting(options, run, *sets);
    run.wait();
    sets->stop();
    const std::chrono::duration<double> elapsed = run.elapsed();
    const bool is_whole = !run.was_cut_short();
    if (is_whole || is_first) {
        StatReading reading{sets->take(), elapsed, elapsed};
        metrics.compute(reading, sets->events());
        repeats.add(reading, sets->events());
        add_run_times(times, options, run, elapsed);
    }
    return is_whole;
}

int stat_repeatedly(const StatOptions &options, const StatMetrics &metrics, Output &output) {
    Repeats repeats;
    RunTimes times;
    int status = 0;
    const auto finish = [&status](Run &run) {
        const int ended_with = run.finish();
        status = ended_with != 0 ? ended_with : status;
    };
    for (;;) {
        Run run(options.target);
        if (count_one_of_many(options, metrics, run, repeats, times) &&
            repeats.runs() < options.repeat) {
            finish(run);
            if (!run.was_cut_short()) {
                continue;
            }
        }
        StatPrinter printer(options, repeats.events(), metrics);
        output.write(printer.rows(repeats.mean(), repeats.runs()));
        output.write(printer.footer(times));
        output.commit();
        // As with one run, the results do not wait for a command that is slow to end.
        finish(run);
        return status;
    }
}

int stat_each_cgroup(const StatOptions &options, const StatMetrics &metrics, Output &output) {
    Run run(options.target);
    CgroupMeter meter(event_list(options, metrics), options);
    if (const perfattach_error fallback = meter.info().fallback; fallback.code != 0) {
        tell(fmt::format("using ordinary events for each cgroup: {}", fallback.message));
    }
    CgroupTable table(options, meter.events(), metrics.list());
    StatCsv csv(options, meter.events(), metrics.event_count());
    // A command's own output would be wiped with the screen.
    const bool is_live = options.interval && output.is_terminal() && options.target.command.empty();
    uint32_t overflowed = 0;
    count_and_report(options, run, output, meter, [&](const StatReading &times) {
        std::vector<CgroupReading> cgroups = meter.take();
        overflowed = std::max(overflowed, meter.overflowed());
        for (CgroupReading &cgroup : cgroups) {
            cgroup.reading.time = times.time;
            cgroup.reading.length = times.length;
            metrics.compute(cgroup.reading, meter.events());
        }
        std::string text;
        if (options.json || options.separator) {
            for (const CgroupReading &cgroup : cgroups) {
                text += options.json ? stat_json(cgroup.reading, options, &cgroup)
                                     : csv.lines(cgroup.reading, &cgroup);
            }
        } else if (is_live) {
            constexpr const char *clear_screen = "\033[H\033[J";
            text = clear_screen + table.text(cgroups, times.time, output.terminal_lines() - 1);
        } else {
            text = table.text(cgroups, times.time, SIZE_MAX);
        }
        output.write(text);
    });
    if (overflowed > 0) {
        tell(fmt::format("{} found no room in the table; raise --max-cgroups",
                         count_of(overflowed, "cgroup", "cgroups")));
    }
    output.commit();
    return run.finish();
}

} // namespace

int run_stat(const StatOptions &options) {
    check_stat_options(options);
    const StatMetrics metrics(options);
    // Scripts that were written for perf read its columns from stderr.
    const bool uses_stderr = !options.target.command.empty() || options.separator;
    Output output(options.output, uses_stderr ? STDERR_FILENO : STDOUT_FILENO);
    if (options.each_cgroup) {
        return stat_each_cgroup(options, metrics, output);
    }
    return (options.repeat > 0 ? stat_repeatedly : stat_once)(options, metrics, output);
}

} // namespace perfattach::cli
