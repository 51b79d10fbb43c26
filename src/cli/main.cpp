// SPDX-License-Identifier: MIT
// The command line. The only source file that includes CLI11, which compiles slowly.
#include "cli/common/output.hpp"
#include "cli/help_formatter.hpp"
#include "cli/profile/flags.hpp"
#include "cli/stat/flags.hpp"

#include <fcntl.h>

namespace perfattach::cli {
namespace {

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
    app.footer(
        "Kinds: hardware (hw), cache, software (sw), preset, pmu, tracepoint, vendor, metric\n"
        "Kinds of a file: uprobe, usdt");
    return app;
}

CLI::App &add_doctor(CLI::App &parent, DoctorOptions &options) {
    CLI::App &app = *parent.add_subcommand(
        "doctor", "Show what this user can do here, and how to get the rest");
    add_json_flag(app, options.json);
    return app;
}

// "help SUBCOMMAND" is "SUBCOMMAND --help", and "record" is "profile".
Words with_usual_names(const CLI::App &app, Words words) {
    const bool is_help = !words.empty() && words.front() == "help";
    if (is_help) {
        words.erase(words.begin());
        words.resize(words.empty() || words.front().starts_with('-') ? 0 : 1);
    }
    if (!words.empty() && words.front() == "record") {
        words.front() = "profile";
    }
    Words names;
    for (const CLI::App *subcommand : app.get_subcommands({})) {
        names.push_back(subcommand->get_name());
    }
    if (is_help && !words.empty() && std::ranges::count(names, words.front()) == 0) {
        throw Failure("there is no subcommand " + in_quotes(words.front()) +
                          suggest(words.front(), names),
                      exit_usage);
    }
    if (is_help) {
        words.emplace_back("--help");
    }
    return words;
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
    TopOptions top_options;
    ReportOptions report_options;
    DiffOptions diff_options;
    StreamOptions stream_options;
    AttachOptions attach_options;
    SymbolizeOptions symbolize_options;
    ListOptions list_options;
    DoctorOptions doctor_options;
    const CLI::App &stat = add_stat(app, stat_options);
    const CLI::App &profile = add_profile(app, profile_options);
    const CLI::App &top = add_top(app, top_options);
    const CLI::App &report = add_report(app, report_options);
    const CLI::App &diff = add_diff(app, diff_options);
    const CLI::App &stream = add_stream(app, stream_options);
    const CLI::App &attach = add_attach(app, attach_options);
    const CLI::App &symbolize = add_symbolize(app, symbolize_options);
    const CLI::App &list = add_list(app, list_options);
    const CLI::App &doctor = add_doctor(app, doctor_options);
    app.add_subcommand("help", "Show the help of a subcommand");

    words = with_usual_names(app, std::move(words));
    Words tail;
    const auto is_chosen = [&](const CLI::App *subcommand) {
        return !words.empty() && words.front() == subcommand->get_name();
    };
    if (std::ranges::any_of(std::array{&stat, &profile, &top, &stream, &attach}, is_chosen)) {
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
        if (top.parsed()) {
            top_options.profile.target.command = take_command(top, tail);
            return run_top(top_options);
        }
        if (report.parsed()) {
            return run_report(report_options);
        }
        if (diff.parsed()) {
            return run_diff(diff_options);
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
