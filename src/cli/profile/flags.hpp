// SPDX-License-Identifier: MIT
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
    add_bit("--timeline", PERFATTACH_PROFILER_OPT_TIMELINE,
            "Keep each sample's time, as speedscope always does");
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

inline CLI::App &add_profile(CLI::App &parent, ProfileOptions &options) {
    CLI::App &app = *parent.add_subcommand(
        "profile", "Sample the stacks of a command, process, container or system");
    add_target_flags(*app.prefix_command(), options.target);
    add_value(app, "--mntns", "ID", "A mount namespace, or /proc/PID/ns/mnt; may be repeated",
              [&ids = options.target.mount_namespaces](const auto &flag, const auto &text) {
                  for (const std::string &id : comma_list(text)) {
                      ids.push_back(parse_mount_namespace(flag, id));
                  }
              })
        ->take_all()
        ->excludes("-a", "-p", "-G", "-i");
    add_value(app, "-e,--event", "EVENT", "The event (default: cpu-clock)",
              text_into(options.event));
    add_value(app, "--filter", "FILTER", filter_help,
              [&event = options.event](const auto &, const auto &text) {
                  event = filtered(event.value_or(""), text);
              })
        ->needs("-e");
    add_rate_flags(app, "Sample this often per second (default: 49)", options.hz, options.period);
    add_value(app, "-f,--format", "FORMAT", "pprof, otlp, folded, json, svg, speedscope or table",
              text_into(options.format));
    add_value(app, "-o,--output", "FILE", "Write here, in the format that the name shows",
              text_into(options.output));
    add_wall_flags(app, options);
    add_stack_flags(app, options);
    add_value(app, "--source", "SOURCE", "bpf, ring, or auto: bpf where that works (default)",
              text_into(options.source));
    add_value(app, "--memory", "SIZE", "The memory budget (default: 128M)",
              size_into(options.memory, uint64_t{1} << 40));
    add_value(app, "--procfs", "DIR", "The host's procfs, from inside a container",
              text_into(options.procfs));
    app.footer(R"(With no format and no file, it prints the hottest functions.

Examples:
  perfattach profile -F 999 -- xz -k big.tar
  perfattach profile -p 1234 -d 30 -o cpu.pprof
  perfattach profile --wall -p 1234 -d 10
  perfattach profile -G system.slice/nginx.service -o flame.svg)");
    return app;
}

} // namespace perfattach::cli
