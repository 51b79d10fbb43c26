// SPDX-License-Identifier: MIT
// The command line. The only source file that includes CLI11, which compiles slowly.
#include "base/error.hpp"
#include "base/event_syntax.hpp"
#include "cli/commands.hpp"
#include "cli/common/failure.hpp"
#include "cli/common/numbers.hpp"
#include "cli/common/output.hpp"
#include "cli/common/text.hpp"
#include "cli/help_formatter.hpp"
#include "cli/profile/states.hpp"

#include <CLI/CLI.hpp>
#include <fcntl.h>

#include <algorithm>
#include <climits>

namespace perfattach::cli {
namespace {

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

auto text_into(std::optional<std::string> &place) {
    return [&place](const std::string &, const std::string &text) { place = text; };
}

auto texts_into(Words &place) {
    return [&place](const std::string &, const std::string &text) { place.push_back(text); };
}

template <typename Number>
auto count_into(Number &place, uint64_t most) {
    return [&place, most](const std::string &flag, const std::string &text) {
        place = static_cast<Number>(parse_count(flag, text, most));
    };
}

// An empty list becomes one invalid element, so that it is not taken to mean "no filter".
Words comma_list(const std::string &text) {
    const Words pieces = nonempty_pieces(text, ',');
    return pieces.empty() ? Words{text} : pieces;
}

template <typename Number>
auto size_into(Number &place, uint64_t most) {
    return [&place, most](const std::string &flag, const std::string &text) {
        place = static_cast<Number>(parse_size(flag, text, most));
    };
}

auto time_into(std::optional<std::chrono::nanoseconds> &place, const char *default_unit) {
    return [&place, default_unit](const std::string &flag, const std::string &text) {
        place = parse_time(flag, text, default_unit);
    };
}

void add_target_flags(CLI::App &app, Target &target) {
    auto *all = app.add_flag("-a,--all-cpus", target.all_cpus, "The whole system");
    auto *pid = add_value(app, "-p,--pid", "PID", "A running process, until it ends",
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

// With prefix_command(), the first word that is not a flag starts a command. `tail` is the first
// "--" and everything after it. It is hidden from CLI11, which would rewrite words such as "[a,b]".
Words take_command(const CLI::App &app, const Words &tail) {
    Words command = app.remaining();
    if (!command.empty() && command.front().starts_with('-')) {
        throw CLI::ExtrasError({command.front()});
    }
    const bool drop_marker = command.empty() && !tail.empty();
    command.insert(command.end(), tail.begin() + (drop_marker ? 1 : 0), tail.end());
    return command;
}

void add_rate_flags(CLI::App &app, const char *help, uint64_t &hz, uint64_t &period) {
    auto *rate = add_value(app, "-F,--freq", "HZ", help, count_into(hz, INT_MAX));
    add_value(app, "-c,--count", "PERIOD", "Or: once in this many events",
              count_into(period, INT64_MAX))
        ->excludes(rate);
}

std::string filtered(const std::string &events, const std::string &filter) {
    try {
        return with_term(events, "filter", filter);
    } catch (const perfattach::Error &error) {
        throw Failure(error.what(), exit_usage);
    }
}

constexpr const char *filter_help = "Only the hits of the tracepoints before it that pass this";

// As in perf, a filter is for the events of the -e before it.
CLI::Option *add_event_flags(CLI::App &app, Words &events) {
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

void add_json_flag(CLI::App &app, bool &json) {
    app.add_flag("-j,--json", json, "Write one JSON object per line");
}

CLI::App &add_stat(CLI::App &parent, StatOptions &options) {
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

void add_stack_flags(CLI::App &app, ProfileOptions &options) {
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

void add_wall_flags(CLI::App &app, ProfileOptions &options) {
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

CLI::App &add_profile(CLI::App &parent, ProfileOptions &options) {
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

CLI::App &add_stream(CLI::App &parent, StreamOptions &options) {
    CLI::App &app =
        *parent.add_subcommand("stream", "Print each sample of some events, in time order");
    add_event_flags(app, options.events)->required();
    add_target_flags(*app.prefix_command(), options.target);
    add_rate_flags(app, "Sample this often per second (default: each hit; clocks and hardware 99)",
                   options.hz, options.period);
    const auto add_field = [&](const char *names, uint32_t bit, const char *help) {
        app.add_flag_callback(names, [&options, bit] { options.more_fields |= bit; }, help);
    };
    add_field("-g,--call-graph", PERFATTACH_FIELD_CHAIN,
              "Add named call chains, by frame pointers");
    add_field("-b,--branches", PERFATTACH_FIELD_BRANCHES, "Add the last branches");
    app.add_flag("--unordered", options.unordered, "Do not merge the CPUs' records by time");
    add_value(app, "--buffer-size", "SIZE", "Each CPU's buffer (default: 4M)",
              size_into(options.buffer_bytes, 1 << 30));
    add_json_flag(app, options.json);
    add_value(app, "-o,--output", "FILE", "Write the records here; - is stdout",
              text_into(options.output));
    app.footer(R"(With no target and no command, it streams the whole system.
Examples:
  perfattach stream -e sched:sched_process_exec -a
  perfattach stream -e syscalls:sys_enter_write --filter 'fd == 2' -g -p 1234
  perfattach stream -e page-faults -c 100 --json -- xz -k big.tar)");
    return app;
}

CLI::App &add_symbolize(CLI::App &parent, SymbolizeOptions &options) {
    CLI::App &app =
        *parent.add_subcommand("symbolize", "Name addresses of a process, a file or the kernel");
    app.add_option("ADDRESS", options.addresses,
                   "In hexadecimal; with none, they are read from stdin")
        ->type_name("");
    auto *pid = add_value(app, "-p,--pid", "PID", "They are of this running process",
                          count_into(options.pid, INT_MAX));
    auto *file = add_value(app, "-e,--exe", "FILE", "They are of this file, as nm prints them",
                           text_into(options.file))
                     ->excludes(pid);
    app.add_flag("--offsets", options.offsets, "They are offsets in that file")->needs(file);
    app.add_flag("-k,--kernel", options.kernel, "They are of the running kernel")
        ->excludes(pid, file);
    app.add_flag("--stack", options.stack, "They are one stack, leaf first");
    app.add_flag("--no-lines", options.no_lines,
                 "Read no DWARF for source lines and inlined frames");
    add_json_flag(app, options.json);
    return app;
}

CLI::App &add_attach(CLI::App &parent, AttachOptions &options) {
    CLI::App &app = *parent.add_subcommand(
        "attach", "Run a BPF object's programs, and print its output and data");
    app.add_option("OBJECT", options.object, "A compiled BPF object")->type_name("")->required();
    add_value(app, "--program", "NAME", "Only this program; may be repeated",
              texts_into(options.programs))
        ->take_all();
    add_value(app, "-e,--event", "EVENT",
              "The event of perf_event programs (default: cycles, or cpu-clock)",
              text_into(options.event));
    add_rate_flags(app, "Fire this often per second (default: 99)", options.hz, options.period);
    add_target_flags(app, options.target);
    add_value(app, "--type", "[MAP=]TYPE", "The type of a buffer's records; may be repeated",
              texts_into(options.types))
        ->take_all();
    add_value(app, "--max-entries", "N", "Print this much of a map or array (default: 100)",
              count_into(options.max_entries, UINT32_MAX));
    app.footer(R"(Examples:
  perfattach attach sampler.bpf.o -F 999 -d 5
  perfattach attach sampler.bpf.o --program first -e page-faults -c 1
  perfattach attach tracer.bpf.o --program on_close --type call -- xz -k big.tar)");
    return app;
}

CLI::App &add_list(CLI::App &parent, ListOptions &options) {
    CLI::App &app =
        *parent.add_subcommand("list", "List the events that this machine or a file offers");
    app.add_option("FILTER", options.filters,
                   "A kind, a part of a name, or a pattern; first, a file or library")
        ->type_name("");
    add_json_flag(app, options.json);
    app.footer("Kinds: hardware (hw), cache, software (sw), preset, pmu, tracepoint, vendor\n"
               "Kinds of a file: uprobe, usdt");
    return app;
}

CLI::App &add_doctor(CLI::App &parent, DoctorOptions &options) {
    CLI::App &app = *parent.add_subcommand(
        "doctor", "Show what this user can do here, and how to get the rest");
    add_json_flag(app, options.json);
    return app;
}

// CLI11 would take the word after "--output=" as its value, and that file would be overwritten.
void refuse_empty_values(const CLI::App &app, const Words &words) {
    for (const CLI::App *subcommand : app.get_subcommands({})) {
        for (const std::string &word : words) {
            if (subcommand->get_name() == words.front() && word.starts_with("--") &&
                word.ends_with('=') &&
                subcommand->get_option_no_throw(word.substr(0, word.size() - 1))) {
                throw Failure(word + " has no value", exit_usage);
            }
        }
    }
}

// Keeps our files from taking the number of a closed standard stream. With O_CLOEXEC, the command
// still finds the stream closed.
void hold_closed_streams() {
    for (int stream = STDIN_FILENO; stream <= STDERR_FILENO; stream++) {
        if (fcntl(stream, F_GETFD) < 0) {
            open("/dev/null", O_RDONLY | O_CLOEXEC);
        }
    }
}

int dispatch(Words words) {
    CLI::App app("Count perf events, attach BPF programs to them, and profile stacks",
                 "perfattach");
    app.formatter(std::make_shared<HelpFormatter>());
    app.set_version_flag("-v,--version", std::string("perfattach ") + perfattach_version());
    app.require_subcommand(0, 1);
    StatOptions stat_options;
    ProfileOptions profile_options;
    StreamOptions stream_options;
    AttachOptions attach_options;
    SymbolizeOptions symbolize_options;
    ListOptions list_options;
    DoctorOptions doctor_options;
    const CLI::App &stat = add_stat(app, stat_options);
    const CLI::App &profile = add_profile(app, profile_options);
    const CLI::App &stream = add_stream(app, stream_options);
    const CLI::App &attach = add_attach(app, attach_options);
    const CLI::App &symbolize = add_symbolize(app, symbolize_options);
    const CLI::App &list = add_list(app, list_options);
    const CLI::App &doctor = add_doctor(app, doctor_options);

    Words tail;
    const auto is_chosen = [&](const CLI::App *subcommand) {
        return !words.empty() && words.front() == subcommand->get_name();
    };
    if (std::ranges::any_of(std::array{&stat, &profile, &stream, &attach}, is_chosen)) {
        tail.assign(std::ranges::find(words, "--"), words.end());
        words.resize(words.size() - tail.size());
    }
    refuse_empty_values(app, words);
    try {
        app.parse(Words(words.rbegin(), words.rend()));
        if (stat.parsed()) {
            stat_options.target.command = take_command(stat, tail);
            stat_options.target.all_cpus |= stat_options.each_cgroup.has_value();
            return run_stat(stat_options);
        }
        if (profile.parsed()) {
            profile_options.target.command = take_command(profile, tail);
            return run_profile(profile_options);
        }
        if (stream.parsed()) {
            stream_options.target.command = take_command(stream, tail);
            return run_stream(stream_options);
        }
        if (symbolize.parsed()) {
            return run_symbolize(symbolize_options);
        }
        if (attach.parsed()) {
            attach_options.target.command = take_command(attach, tail);
            return run_attach(attach_options);
        }
        if (list.parsed()) {
            return run_list(list_options);
        }
        if (doctor.parsed()) {
            return run_doctor(doctor_options);
        }
        Output({}, STDERR_FILENO).write(app.help());
        return exit_usage;
    } catch (const CLI::Success &request) {
        return app.exit(request);
    } catch (const CLI::ParseError &error) {
        const auto chosen = app.get_subcommands();
        const std::string name = chosen.empty() ? "" : chosen.front()->get_name() + " ";
        throw Failure(error.what() + ("\nSee 'perfattach " + name + "--help'."), exit_usage);
    }
}

} // namespace
} // namespace perfattach::cli

int main(int argc, char **argv) {
    using namespace perfattach::cli;
    hold_closed_streams();
    try {
        return dispatch({argv + std::min(argc, 1), argv + argc});
    } catch (const Failure &failure) {
        if (*failure.what() != '\0') {
            tell(failure.what());
        }
        return failure.status();
    } catch (const std::exception &error) {
        tell(error.what());
        return exit_failure;
    }
}
