// SPDX-License-Identifier: MIT
#include "cli/commands.hpp"
#include "cli/common/output.hpp"
#include "cli/common/progress.hpp"
#include "cli/common/run.hpp"
#include "cli/common/text.hpp"
#include "cli/profile/labels_text.hpp"
#include "cli/profile/text.hpp"
#include "cli/profile/wall_text.hpp"

#include <perfattach/profiler.h>

#include <fmt/format.h>
#include <sys/syscall.h>

#include <array>
#include <fstream>

namespace perfattach::cli {
namespace {

using namespace std::chrono_literals;
using Profiler = std::unique_ptr<perfattach_profiler, decltype(&perfattach_profiler_close)>;

struct Format {
    std::string_view name;
    std::string_view extensions;
    std::optional<perfattach_format> code; // nullopt for the table, which the CLI writes itself
};

// The first that matches a name is chosen.
constexpr std::array<Format, 7> formats{{
    {"table", ".txt", std::nullopt},
    {"otlp", ".otlp .otlp.pb", PERFATTACH_FORMAT_OTLP},
    {"speedscope", ".speedscope .speedscope.json", PERFATTACH_FORMAT_SPEEDSCOPE},
    {"pprof", ".pprof .pprof.gz .pb.gz .pb .prof", PERFATTACH_FORMAT_PPROF},
    {"folded", ".folded .collapsed", PERFATTACH_FORMAT_FOLDED},
    {"json", ".json", PERFATTACH_FORMAT_JSON},
    {"svg", ".svg", PERFATTACH_FORMAT_SVG},
}};

const Format &choose_format(const ProfileOptions &options) {
    const std::string path = options.output.value_or("-");
    if (!options.format && path == "-") {
        return formats.front();
    }
    for (const Format &format : formats) {
        if (options.format && lower(*options.format) == format.name) {
            return format;
        }
        for (const std::string &extension : nonempty_pieces(format.extensions, ' ')) {
            if (!options.format && lower(path).ends_with(extension)) {
                return format;
            }
        }
    }
    throw Failure(
        options.format
            ? "--format takes pprof, otlp, folded, json, svg, speedscope or table, not " +
                  in_quotes(*options.format)
            : fmt::format("the name {} shows no format; end it in .pprof, .otlp, .folded, "
                          ".json, .svg, .speedscope.json or .txt, or add --format",
                          in_quotes(path)),
        exit_usage);
}

uint32_t source_of(const std::optional<std::string> &text) {
    const std::string name = lower(text.value_or("auto"));
    if (name == "bpf" || name == "ring") {
        return name == "bpf" ? PERFATTACH_SOURCE_BPF : PERFATTACH_SOURCE_RING;
    }
    if (name != "auto") {
        throw Failure("--source takes bpf, ring or auto, not " + in_quotes(text.value_or("")),
                      exit_usage);
    }
    return PERFATTACH_SOURCE_AUTO;
}

// Translates a pid. A pidfd's fdinfo shows the pid in the namespace of the procfs it is read from.
pid_t pid_as_shown_by(const std::string &procfs, pid_t ours) {
    const Fd process(static_cast<int>(syscall(SYS_pidfd_open, ours, 0)));
    std::ifstream facts(fmt::format("{}/self/fdinfo/{}", procfs, process.get()));
    pid_t pid = 0;
    for (std::string word; facts >> word;) {
        if (word == "Pid:" && facts >> pid && pid > 0) {
            return pid;
        }
    }
    throw Failure(in_quotes(procfs) + " is not a procfs that shows the command");
}

// Whether the process is alive. Polls `procfs`, as we cannot wait for another namespace's pid.
bool runs_in(const std::string &procfs, pid_t pid) {
    std::ifstream status(fmt::format("{}/{}/status", procfs, pid));
    bool is_zombie = false;
    for (std::string line; std::getline(status, line);) {
        is_zombie |= line.starts_with("State:\tZ");
        // The main thread is a zombie as soon as it exits, even while other threads run.
        if (line.starts_with("Threads:")) {
            return !is_zombie || line != "Threads:\t1";
        }
    }
    return false;
}

Profiler open_profiler(const ProfileOptions &options, const Format &format, pid_t pid) {
    const Target &target = options.target;
    perfattach_profiler_opts opts{.size = sizeof opts,
                                  .flags = options.flags,
                                  .cgroup = or_null(target.cgroup),
                                  .cpus = or_null(target.cpus),
                                  .event = or_null(options.event),
                                  .procfs = or_null(options.procfs),
                                  .sample_hz = options.hz,
                                  .sample_period = options.period,
                                  .memory_budget = options.memory,
                                  .source = source_of(options.source),
                                  .stack_bytes = options.stack_bytes,
                                  .states = options.states};
    if (format.code == PERFATTACH_FORMAT_OTLP) {
        // NOLINTBEGIN(concurrency-mt-unsafe): nothing sets a variable.
        opts.resource = std::getenv("OTEL_RESOURCE_ATTRIBUTES");
        opts.service_name = std::getenv("OTEL_SERVICE_NAME");
        // NOLINTEND(concurrency-mt-unsafe)
    }
    if (format.code == PERFATTACH_FORMAT_SPEEDSCOPE) {
        opts.flags |= PERFATTACH_PROFILER_OPT_TIMELINE;
    }
    if (target.is_task()) {
        opts.scope = PERFATTACH_PROFILER_SCOPE_PROCESS;
        opts.flags |= target.no_inherit ? 0 : PERFATTACH_PROFILE_CHILDREN;
        opts.pid = target.pid;
        if (target.kind() == Target::Kind::command) {
            opts.pid = options.procfs ? pid_as_shown_by(*options.procfs, pid) : pid;
        }
    } else if (target.cgroup) {
        opts.scope = PERFATTACH_PROFILER_SCOPE_CGROUP;
    } else if (!target.mount_namespaces.empty()) {
        opts.scope = PERFATTACH_PROFILER_SCOPE_NAMESPACES;
    }
    perfattach_profiler *opened = nullptr;
    call(perfattach_profiler_open, &opts, &opened);
    Profiler profiler(opened, perfattach_profiler_close);
    if (!target.mount_namespaces.empty()) {
        call(perfattach_profiler_set_namespaces, opened, target.mount_namespaces.data(),
             target.mount_namespaces.size());
    }
    return profiler;
}

void wait_with_progress(const ProfileOptions &options, Run &run, perfattach_profiler *profiler) {
    const Target &target = options.target;
    Progress progress(!target.command.empty());
    while (run.wait_until(run.elapsed() + 250ms)) {
        if (options.procfs && target.pid != 0 && target.command.empty() &&
            !runs_in(*options.procfs, target.pid)) {
            return;
        }
        perfattach_profiler_info info{};
        call(perfattach_profiler_get_info, profiler, &info, sizeof info);
        progress.show(fmt::format("profiling: {} s, {}{}", run.elapsed() / 1s,
                                  count_of(info.reported, "sample", "samples"),
                                  info.lost > 0 ? ", " + with_commas(info.lost) + " lost" : ""));
    }
}

ProfileView collect(const ProfileOptions &options, const Format &format, Run &run) {
    const Profiler profiler = open_profiler(options, format, run.target_pid());
    call(perfattach_profiler_start, profiler.get());
    run.begin();
    wait_with_progress(options, run, profiler.get());
    call(perfattach_profiler_stop, profiler.get());
    perfattach_profile *profile = nullptr;
    call(perfattach_profiler_take, profiler.get(), &profile);
    return ProfileView(profile);
}

std::string tables_of(const ProfileView &profile) {
    const perfattach_profile_info &info = profile.info();
    if (info.flags & PERFATTACH_INFO_FLAG_WALL) {
        return wall_clock_tables(profile) + hottest_labels(profile);
    }
    return hottest_functions(profile,
                             info.flags & PERFATTACH_PROFILE_WEIGHTED ? info.weight : info.reported,
                             25) +
           hottest_labels(profile);
}

} // namespace

int run_profile(const ProfileOptions &options) {
    Target target = options.target;
    if (target.kind() == Target::Kind::system && !target.all_cpus) {
        throw Failure("nothing to profile; give a command, -p PID, -G CGROUP, --mntns ID, or -a "
                      "for the whole system",
                      exit_usage);
    }
    const Format &format = choose_format(options);
    const bool is_beside_command = !format.code && !target.command.empty();
    Output output(options.output, is_beside_command ? STDERR_FILENO : STDOUT_FILENO);
    const bool is_binary =
        format.code == PERFATTACH_FORMAT_PPROF || format.code == PERFATTACH_FORMAT_OTLP;
    if (is_binary && output.is_terminal()) {
        throw Failure(
            fmt::format("{} is binary, and the output is a terminal; add -o FILE", format.name),
            exit_usage);
    }
    if (format.code) {
        output.divert_stdout();
    }
    // Run cannot wait for a pid from another procfs.
    if (options.procfs && target.pid != 0) {
        target.pid = 0;
    }

    Run run(target);
    const ProfileView profile = collect(options, format, run);
    for (const std::string &line : profile_summary(profile, options.stack_bytes)) {
        tell(line);
    }
    if (const auto code = format.code) {
        output.write_with(
            [&](int fd) { return perfattach_profile_write(profile.get(), *code, fd, nullptr); });
    } else {
        output.write(tables_of(profile));
    }
    output.commit();
    return run.finish();
}

} // namespace perfattach::cli
