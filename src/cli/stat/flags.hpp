// SPDX-License-Identifier: MIT
#pragma once

#include "cli/flags.hpp"
#include "cli/stat/stat.hpp"

namespace perfattach::cli {

inline CLI::App &add_stat(CLI::App &parent, StatOptions &options) {
    CLI::App &app =
        *parent.add_subcommand("stat", "Count events in a command, process, cgroup or system");
    add_event_flags(app, options.events);
    add_target_flags(*app.prefix_command(), options.target);
    auto *each = add_value(app, "--each-cgroup", "ROOT", "This cgroup and each one below it, apart",
                           text_into(options.each_cgroup))
                     ->excludes("-p", "-G", "-i");
    add_value(app, "--max-cgroups", "N", "Room for this many of them (default: 2048)",
              count_into(options.max_cgroups, PERFATTACH_METER_MAX_CGROUPS))
        ->needs(each);
    app.add_flag("-A,--no-aggr", options.per_cpu, "A row for each CPU");
    add_value(app, "-I,--interval-print", "MS", "Print what was counted in each interval",
              time_into(options.interval, "ms"));
    app.add_flag("-j,--json,--json-output", options.json, "Write one JSON object per line");
    add_value(app, "-o,--output", "FILE", "Write the results here; - is stdout",
              text_into(options.output));
    app.footer(R"(With no target and no command, it counts the whole system.
Results go to stderr when a command runs, and to stdout otherwise.

Examples:
  perfattach stat -- xz -k big.tar
  perfattach stat -e '{cycles,instructions},page-faults' -p 1234 -d 10
  perfattach stat -a -A -I 1000 --json
  perfattach stat --each-cgroup system.slice -I 1000)");
    return app;
}

} // namespace perfattach::cli
