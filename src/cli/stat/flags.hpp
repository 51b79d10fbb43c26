// SPDX-License-Identifier: MIT
#pragma once

#include "cli/flags.hpp"
#include "cli/stat/stat.hpp"

namespace perfattach::cli {

inline void add_stat_row_flags(CLI::App &app, StatOptions &options) {
    std::vector<CLI::Option *> earlier;
    const auto add = [&](const char *names, RowsPer rows_per, const char *help) {
        auto *flag = app.add_flag_callback(
            names, [&options, rows_per] { options.rows_per = rows_per; }, help);
        for (CLI::Option *other : earlier) {
            flag->excludes(other);
        }
        return earlier.emplace_back(flag);
    };
    add("-A,--no-aggr", RowsPer::cpu, "A row for each CPU");
    add("--per-core", RowsPer::core, "A row for each core");
    add("--per-socket", RowsPer::socket, "A row for each socket");
    add("--per-thread", RowsPer::thread, "A row for each thread of a command, -p or -t")
        ->excludes("-C");
}

inline void add_stat_time_flags(CLI::App &app, StatOptions &options) {
    add_value(app, "-D,--delay", "MS", "Start counting this much later",
              [&options](const std::string &flag, const std::string &text) {
                  // As in perf, 0 is no delay.
                  if (trim(text) != "0") {
                      options.delay = parse_time(flag, text, "ms");
                  }
              });
    add_value(app, "-I,--interval-print", "MS", "Print what was counted in each interval",
              time_into(options.interval, "ms"));
    add_value(app, "-r,--repeat", "N", "Run this many times, and print the mean and its spread",
              count_into(options.repeat, INT_MAX))
        ->excludes("-I", "--per-thread", "--each-cgroup");
}

inline CLI::App &add_stat(CLI::App &parent, StatOptions &options) {
    CLI::App &app =
        *parent.add_subcommand("stat", "Count events in a command, process, cgroup or system");
    add_event_flags(app, options.events);
    add_value(app, "-M,--metrics", "LIST", "Metrics, such as ipc or NAME=FORMULA; may be repeated",
              texts_into(options.metrics))
        ->take_all();
    add_target_flags(*app.prefix_command(), options.target, Pids::list);
    add_value(app, "-t,--tid", "TIDS", "Exactly these threads, until all have ended",
              [&options](const std::string &flag, const std::string &text) {
                  options.target.tids = parse_ids(flag, text);
              })
        ->excludes("-a", "-p", "-G");
    auto *each = add_value(app, "--each-cgroup", "ROOT", "This cgroup and each one below it, apart",
                           text_into(options.each_cgroup))
                     ->excludes("-p", "-t", "-G", "-i");
    add_value(app, "--max-cgroups", "N", "Room for this many of them (default: 2048)",
              count_into(options.max_cgroups, PERFATTACH_METER_MAX_CGROUPS))
        ->needs(each);
    add_stat_row_flags(app, options);
    add_stat_time_flags(app, options);
    auto *json =
        app.add_flag("-j,--json,--json-output", options.json, "Write one JSON object per line");
    add_value(app, "-x,--field-separator", "SEP", "Write perf's columns, with this between them",
              [&options](const std::string &flag, const std::string &text) {
                  if (text.empty() || text.find_first_of("\r\n") != std::string::npos) {
                      throw Failure(flag + " takes text with no line break, such as ',', not " +
                                        in_quotes(text),
                                    exit_usage);
                  }
                  options.separator = text == "\\t" ? "\t" : text;
              })
        ->excludes(json);
    add_value(app, "-o,--output", "FILE", "Write the results here; - is stdout",
              text_into(options.output));
    app.footer(R"(With no target and no command, it counts the whole system.
Results go to stderr when a command runs or with -x, and to stdout otherwise.

Examples:
  perfattach stat -- xz -k big.tar
  perfattach stat -e '{cycles,instructions},page-faults' -p 1234 -d 10
  perfattach stat -M ipc,topdown -r 5 -- xz -kf big.tar
  perfattach stat --per-thread -p 1234 -d 10 -x,
  perfattach stat -a -A -I 1000 --json
  perfattach stat --each-cgroup system.slice -I 1000)");
    return app;
}

} // namespace perfattach::cli
