// SPDX-License-Identifier: MIT
#include "cli/profile/profiler.hpp"

#include "base/fd.hpp"
#include "cli/common/text.hpp"

#include <fmt/format.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <fstream>

namespace perfattach::cli {
namespace {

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

// The library's default, which 0 asks for, would say nothing of a short run.
uint64_t sample_rate_of(const ProfileOptions &options) {
    constexpr uint64_t for_a_task = 999;
    if (options.hz != 0 || options.period != 0 || !options.target.is_task()) {
        return options.hz;
    }
    // The kernel lowers its limit by itself under load.
    uint64_t limit = for_a_task;
    std::ifstream("/proc/sys/kernel/perf_event_max_sample_rate") >> limit;
    return std::min(for_a_task, limit);
}

} // namespace

TargetProfiler::TargetProfiler(const ProfileOptions &options, pid_t command, bool is_for_otlp)
    : options_(options) {
    const Target &target = options.target;
    const std::string events = join(options.events, ",");
    const std::string title = join(target.command, " ");
    perfattach_profiler_opts opts{.size = sizeof opts,
                                  .flags = options.flags,
                                  .cgroup = or_null(target.cgroup),
                                  .cpus = or_null(target.cpus),
                                  .event = options.events.empty() ? nullptr : events.c_str(),
                                  .procfs = or_null(options.procfs),
                                  .sample_hz = sample_rate_of(options),
                                  .sample_period = options.period,
                                  .memory_budget = options.memory,
                                  .source = source_of(options.source),
                                  .stack_bytes = options.stack_bytes,
                                  .states = options.states,
                                  .title = target.kind() == Target::Kind::command ? title.c_str()
                                                                                  : nullptr};
    if (is_for_otlp) {
        // NOLINTBEGIN(concurrency-mt-unsafe): nothing sets a variable.
        opts.resource = std::getenv("OTEL_RESOURCE_ATTRIBUTES");
        opts.service_name = std::getenv("OTEL_SERVICE_NAME");
        // NOLINTEND(concurrency-mt-unsafe)
    }
    if (target.is_task()) {
        opts.scope = PERFATTACH_PROFILER_SCOPE_PROCESS;
        opts.flags |= target.no_inherit ? 0 : PERFATTACH_PROFILE_CHILDREN;
        opts.pid = target.pid;
        if (target.kind() == Target::Kind::command) {
            opts.pid = options.procfs ? pid_as_shown_by(*options.procfs, command) : command;
        }
    } else if (target.cgroup) {
        opts.scope = PERFATTACH_PROFILER_SCOPE_CGROUP;
    } else if (!target.mount_namespaces.empty()) {
        opts.scope = PERFATTACH_PROFILER_SCOPE_NAMESPACES;
    }
    perfattach_profiler *opened = nullptr;
    call(perfattach_profiler_open, &opts, &opened);
    profiler_.reset(opened);
    if (!target.mount_namespaces.empty()) {
        call(perfattach_profiler_set_namespaces, opened, target.mount_namespaces.data(),
             target.mount_namespaces.size());
    }
}

perfattach_profiler_info TargetProfiler::info() {
    perfattach_profiler_info result{};
    call(perfattach_profiler_get_info, profiler_.get(), &result, sizeof result);
    return result;
}

ProfileView TargetProfiler::take() {
    perfattach_profile *profile = nullptr;
    call(perfattach_profiler_take, profiler_.get(), &profile);
    return ProfileView(profile);
}

bool TargetProfiler::has_lost_its_target() const {
    const Target &target = options_.target;
    return options_.procfs && target.pid != 0 && target.command.empty() &&
           !runs_in(*options_.procfs, target.pid);
}

Target run_target(const ProfileOptions &options) {
    Target target = options.target;
    target.pid = options.procfs ? 0 : target.pid;
    return target;
}

} // namespace perfattach::cli
