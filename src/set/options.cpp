// SPDX-License-Identifier: MIT
#include "set/options.hpp"

#include "base/error.hpp"
#include "base/text.hpp"
#include "events/parser.hpp"

namespace perfattach {
namespace {

void check_target(const SetOptions &options, const char *cgroup) {
    if (options.pid < 0) {
        throw invalid_argument("pid {} is negative; 0 means the caller", options.pid);
    }
    if (options.pid != 0 && !options.is_task()) {
        throw invalid_argument("a pid is given, but this scope does not use one; choose "
                               "PERF_SET_SCOPE_PROCESS or PERF_SET_SCOPE_THREAD");
    }
    if (cgroup && options.scope != PERF_SET_SCOPE_CGROUP) {
        throw invalid_argument(
            "a cgroup is given, but this scope does not use one; choose PERF_SET_SCOPE_CGROUP");
    }
    if (options.cgroup.empty() && options.scope == PERF_SET_SCOPE_CGROUP) {
        throw invalid_argument("the cgroup scope needs a cgroup's path");
    }
    if ((options.has(PERF_SET_CHILDREN) || options.has(PERF_SET_START_ON_EXEC)) &&
        !options.is_task()) {
        throw invalid_argument(
            "PERF_SET_CHILDREN and PERF_SET_START_ON_EXEC need the thread or process scope");
    }
    if (options.has(PERF_SET_PER_THREAD) &&
        (options.scope != PERF_SET_SCOPE_PROCESS || options.is_per_cpu())) {
        throw invalid_argument("PERF_SET_PER_THREAD needs the process scope, with no CPU list and "
                               "without PERF_SET_PER_CPU");
    }
}

} // namespace

SetOptions SetOptions::from(const perf_set_opts &opts) {
    if (opts.scope > PERF_SET_SCOPE_CGROUP) {
        throw invalid_argument("unknown scope {}", opts.scope);
    }
    if (opts.sample_hz != 0 && opts.sample_period != 0) {
        throw invalid_argument("both sample_hz and sample_period are set; choose one");
    }
    if (opts.sample_period > INT64_MAX) {
        throw invalid_argument("sample_period is above the kernel's limit of {}", INT64_MAX);
    }
    SetOptions options{
        .scope = static_cast<perf_set_scope>(opts.scope),
        .flags = opts.flags,
        .pid = opts.pid,
        .cgroup = std::string(trim(opts.cgroup ? opts.cgroup : "")),
        .cpus = opts.cpus ? std::optional(CpuList::parse(opts.cpus)) : std::nullopt,
        .sample_hz = opts.sample_hz,
        .sample_period = opts.sample_period,
        .program = opts.program ? opts.program : "",
        .filter = std::string(trim(opts.filter ? opts.filter : "")),
    };
    check_target(options, opts.cgroup);
    if (options.cpus && options.cpus->empty()) {
        throw Error(EINVAL, PERFATTACH_REASON_BAD_CPU,
                    "the CPU list is empty; write it as '0-3,8', or pass NULL for all CPUs");
    }
    return options;
}

std::vector<EventGroup> SetOptions::events(const Kernel &kernel, std::string_view text) const {
    std::vector<EventGroup> groups = parse_events(kernel, text,
                                                  {is_task() ? std::optional(pid) : std::nullopt,
                                                   cgroup, program, has(PERF_SET_START_ON_EXEC)});
    apply_filter(groups);
    return groups;
}

void SetOptions::apply_filter(std::vector<EventGroup> &groups) const {
    bool is_used = filter.empty();
    for (EventGroup &group : is_used ? std::span<EventGroup>() : groups) {
        for (Event &event : group) {
            is_used |= event.is_tracing() || event.unsupported;
            if (event.is_tracing()) {
                event.add_filter(filter);
            }
        }
    }
    if (!is_used) {
        throw invalid_argument("a filter is given, but there is no tracepoint or probe to take it");
    }
}

} // namespace perfattach
