// SPDX-License-Identifier: MIT
// The flags of the subcommands that take or read profiles.
#pragma once

#include "cli/flags.hpp"
#include "cli/profile/states.hpp"

namespace perfattach::cli {

inline void add_stack_flags(CLI::App &app, ProfileOptions &options) {
    const auto add_bit = [&](const char *names, uint32_t bit, const char *help) {
        return app.add_flag_callback(names, [&options, bit] { options.flags |= bit; }, help);
    };
    auto *user = add_bit("-U,--user-only", PERFATTACH_PROFILE_USER_ONLY, "Only user stacks");
    add_bit("-K,--kernel-only", PERFATTACH_PROFILE_KERNEL_ONLY, "Only kernel stacks")
        ->excludes(user);
    add_bit("--lines", PERFATTACH_PROFILE_SOURCE_LINES, "Add source lines and inlined frames");
    add_bit("--idle", PERFATTACH_PROFILE_IDLE, "With -a, also sample the idle task")->needs("-a");
    add_bit("--no-threads", PERFATTACH_PROFILE_NO_THREADS, "Merge the threads of each process");
    add_bit("--no-labels", PERFATTACH_PROFILER_OPT_NO_LABELS, "Leave out the labels of goroutines");
    add_bit("--no-user-names", PERFATTACH_PROFILE_NO_USER_NAMES,
            "Leave user frames as file and offset");
    add_bit("--kernel-addresses", PERFATTACH_PROFILE_KERNEL_ADDRESSES,
            "Keep the addresses of kernel frames");
    add_bit("--frame-pointers", PERFATTACH_PROFILE_FRAME_POINTERS,
            "Copy no stacks; only follow frame pointers");
    add_value(app, "--stack-bytes", "SIZE", "The most user stack to copy (default: 64K)",
              size_into(options.stack_bytes, 1 << 20));
}

inline void add_wall_flags(CLI::App &app, ProfileOptions &options) {
    constexpr uint32_t wall = PERFATTACH_PROFILER_OPT_WALL;
    app.add_flag_callback(
        "--wall", [&options] { options.flags |= wall; },
        "Profile wall-clock time: also where threads wait");
    add_value(app, "--states", "LIST", "As --wall, with only some of running, runnable and blocked",
              [&options](const auto &flag, const auto &text) {
                  options.flags |= wall;
                  options.states |= parse_states(flag, text);
              })
        ->take_all();
    app.add_flag_callback(
        "--no-idle-threads",
        [&options] { options.flags |= wall | PERFATTACH_PROFILER_OPT_NO_IDLE_THREADS; },
        "As --wall, without the threads that never ran");
}

// perf's flags for taking stacks, which are always taken here.
inline void add_call_graph_flags(CLI::App &app, ProfileOptions &options) {
    app.add_flag_callback("-g", [] {}, "Accepted as in perf; stacks are always taken");
    add_value(app, "--call-graph", "MODE", "As in perf: dwarf[,BYTES] (the default) or fp",
              [&options](const std::string &flag, const std::string &text) {
                  const Halves mode = cut(text, ',');
                  if (lower(mode.before) == "fp") {
                      options.flags |= PERFATTACH_PROFILE_FRAME_POINTERS;
                  } else if (lower(mode.before) != "dwarf") {
                      throw Failure(flag + " takes dwarf or fp, not " + in_quotes(text),
                                    exit_usage);
                  } else if (mode.found) {
                      options.stack_bytes = parse_size(flag, mode.after, 1 << 20);
                  }
              });
}

inline void add_sampling_flags(CLI::App &app, ProfileOptions &options) {
    add_target_flags(*app.prefix_command(), options.target);
    add_value(app, "--mntns", "ID", "A mount namespace, or /proc/PID/ns/mnt; may be repeated",
              [&ids = options.target.mount_namespaces](const auto &flag, const auto &text) {
                  for (const std::string &id : comma_list(text)) {
                      ids.push_back(parse_mount_namespace(flag, id));
                  }
              })
        ->take_all()
        ->excludes("-a", "-p", "-G", "-i");
    add_event_flags(app, options.events)
        ->description("Events, each with its own values (default: cpu-clock)");
    add_rate_flags(app, "Sample this often per second (default: a command or -p 999, else 49)",
                   options.hz, options.period);
    add_call_graph_flags(app, options);
    add_stack_flags(app, options);
    add_value(app, "--source", "SOURCE", "bpf, ring, or auto: bpf where that works (default)",
              text_into(options.source));
    add_value(app, "--memory", "SIZE", "The memory budget (default: 128M, more above 64 CPUs)",
              size_into(options.memory, uint64_t{1} << 40));
    add_value(app, "--procfs", "DIR", "The host's procfs, from inside a container",
              text_into(options.procfs));
}

inline void add_output_flags(CLI::App &app, OutputOptions &options) {
    add_value(app, "-f,--format", "FORMAT",
              "pprof, otlp, folded, annotated, json, svg, speedscope or table",
              text_into(options.format));
    add_value(app, "-o,--output", "FILE",
              "Write here, in the format that the name shows; may be repeated",
              texts_into(options.paths))
        ->take_all();
}

inline void add_table_flags(CLI::App &app, TableOptions &options) {
    add_value(app, "--by", "WHAT",
              "function, line, kind, library, process, thread, cgroup or label:KEY",
              text_into(options.by));
    add_value(app, "-n,--rows", "N", "Show this many rows", count_into(options.rows, INT_MAX));
}

inline CLI::App &add_profile(CLI::App &parent, ProfileOptions &options) {
    CLI::App &app = *parent.add_subcommand(
        "profile", "Sample the stacks of a command, process, container or system (also: record)");
    add_sampling_flags(app, options);
    add_output_flags(app, options.output);
    add_wall_flags(app, options);
    app.add_flag_callback(
        "--timeline", [&options] { options.flags |= PERFATTACH_PROFILER_OPT_TIMELINE; },
        "Keep each sample's time, as speedscope always does");
    app.footer(R"(With no format and no file, it prints the hottest functions.

Examples:
  perfattach profile -- xz -k big.tar
  perfattach profile -p 1234 -d 30 -o cpu.pprof -o flame.svg
  perfattach profile -e '{cycles,instructions}' -- xz -k big.tar
  perfattach profile --wall -p 1234 -d 10
  perfattach profile -G system.slice/nginx.service -o flame.svg)");
    return app;
}

inline CLI::App &add_top(CLI::App &parent, TopOptions &options) {
    CLI::App &app = *parent.add_subcommand("top", "Show the hottest functions, live");
    add_sampling_flags(app, options.profile);
    add_table_flags(app, options.table);
    add_value(app, "-I,--interval", "MS", "Update this often (default: 1000)",
              time_into(options.interval, "ms"));
    app.footer(R"(With no target, it shows the whole system. Press q to quit.

Examples:
  perfattach top -p 1234
  perfattach top --by cgroup)");
    return app;
}

inline CLI::App &add_report(CLI::App &parent, ReportOptions &options) {
    CLI::App &app = *parent.add_subcommand("report", "Show, merge or convert profiles from files");
    app.add_option("FILE", options.files, "pprof, JSON or folded stacks; - is stdin")
        ->type_name("")
        ->required();
    add_table_flags(app, options.table);
    add_value(app, "--callers", "FUNCTION", "Show what calls this function",
              text_into(options.callers));
    add_value(app, "--callees", "FUNCTION", "Show what this function calls",
              text_into(options.callees));
    add_output_flags(app, options.output);
    app.footer(R"(Examples:
  perfattach report cpu.pprof --callers malloc
  perfattach report cpu.pprof --by label:endpoint
  perfattach report monday.pprof tuesday.pprof -o both.svg)");
    return app;
}

inline CLI::App &add_diff(CLI::App &parent, DiffOptions &options) {
    CLI::App &app = *parent.add_subcommand("diff", "Rank what changed between two profiles");
    app.add_option("OLD", options.before, "The profile from before")->type_name("")->required();
    app.add_option("NEW", options.after, "The profile from after")->type_name("")->required();
    add_table_flags(app, options.table);
    app.add_flag("--counts", options.counts, "The values of folded stacks are numbers of samples");
    add_json_flag(app, options.json);
    add_value(app, "-o,--output", "FILE",
              "A differential flame graph (.svg), or the ranking (.txt)",
              texts_into(options.outputs))
        ->take_all();
    return app;
}

} // namespace perfattach::cli
