// SPDX-License-Identifier: MIT
#include "set/tool_clock.hpp"

#include "base/task_stat.hpp"
#include "base/text.hpp"
#include "kernel/cgroup/cgroup.hpp"
#include "kernel/clock.hpp"
#include "kernel/fs/files.hpp"

#include <unistd.h>

namespace perfattach {
namespace {

uint64_t from_ticks(std::string_view ticks) {
    return parse_digits(ticks, 10).value_or(0) * (second / sysconf(_SC_CLK_TCK));
}

} // namespace

std::optional<Error> ToolClock::why_no_cpu_times(const Context &context) {
    const SetOptions &options = context.options;
    const bool is_known =
        options.scope == PERF_SET_SCOPE_SYSTEM ||
        (!options.cpus &&
         (options.scope == PERF_SET_SCOPE_CGROUP
              ? find_cgroup(context.kernel, options.cgroup).hierarchy == 0
              : options.scope == PERF_SET_SCOPE_PROCESS || !options.has(PERF_SET_CHILDREN)));
    if (is_known) {
        return std::nullopt;
    }
    return Error(EOPNOTSUPP, PERFATTACH_REASON_UNSUPPORTED,
                 "the kernel keeps no such time for some CPUs of a task or cgroup, for a thread's "
                 "children, or in cgroup v1; use task-clock");
}

ToolClock::ToolClock(const Context &context, bool reads_cpu_times)
    : context_(context), reads_cpu_times_(reads_cpu_times) {
    if (reads_cpu_times && context.options.scope == PERF_SET_SCOPE_CGROUP) {
        cgroup_stat_ = find_cgroup(context.kernel, context.options.cgroup).directory + "/cpu.stat";
    }
    update(false);
}

void ToolClock::update(bool was_counting) {
    const auto cpu = reads_cpu_times_ ? read_cpu_times() : CpuTimes();
    const Times now{monotonic_now(), cpu ? cpu->first : 0, cpu ? cpu->second : 0};
    for (size_t i = 0; i < now.size(); i++) {
        // The sum falls when a descendant leaves the family, and takes its time along.
        is_partial_ |= was_counting && now[i] < last_[i];
        totals_[i] += was_counting ? now[i] - std::min(now[i], last_[i]) : 0;
    }
    is_partial_ |= was_counting && !cpu;
    last_ = now;
}

std::optional<ToolClock::CpuTimes> ToolClock::read_cpu_times() {
    const SetOptions &options = context_.options;
    if (options.is_task()) {
        return read_task_times();
    }
    const auto text = read_text(cgroup_stat_.empty() ? context_.kernel.proc("stat") : cgroup_stat_);
    if (!text) {
        return std::nullopt;
    }
    CpuTimes times;
    for (std::string_view line : split(*text, '\n')) {
        const std::string_view key = take_word(line);
        const auto cpu = key.starts_with("cpu") ? parse_digits(key.substr(3), 10) : std::nullopt;
        if (key == "user_usec" || key == "system_usec") {
            (key == "user_usec" ? times.first : times.second) =
                1000 * parse_digits(line, 10).value_or(0);
        } else if (options.cpus ? cpu && options.cpus->contains(static_cast<int>(*cpu))
                                : key == "cpu") {
            times.first += from_ticks(take_word(line));
            times.first += from_ticks(take_word(line)); // at a lower priority
            times.second += from_ticks(take_word(line));
        }
    }
    return times;
}

// A process's stat has its own times, and then those of the children that it has reaped.
std::optional<ToolClock::CpuTimes> ToolClock::read_task_times() {
    const Kernel &kernel = context_.kernel;
    const pid_t pid = context_.target.pid();
    const bool has_children = context_.options.has(PERF_SET_CHILDREN);
    const auto read = [&](pid_t task, std::string_view entry) {
        return read_text(kernel.proc(fmt::format("{}/{}", task, entry))).value_or("");
    };
    CpuTimes times;
    const auto add = [&](const TaskStat &stat) {
        times.first += from_ticks(stat.text(TaskStat::user_time)) +
                       from_ticks(has_children ? stat.text(TaskStat::childrens_user_time) : "");
        times.second += from_ticks(stat.text(TaskStat::system_time)) +
                        from_ticks(has_children ? stat.text(TaskStat::childrens_system_time) : "");
    };
    const TaskStat own(read(pid, context_.options.scope == PERF_SET_SCOPE_THREAD
                                     ? fmt::format("task/{}/stat", pid)
                                     : "stat"));
    start_time_ = start_time_.empty() ? own.text(TaskStat::start_time) : start_time_;
    if (own.empty() || own.text(TaskStat::start_time) != start_time_) {
        return std::nullopt;
    }
    add(own);
    for (const pid_t task : has_children ? list_threads(kernel, pid, true) : std::vector<pid_t>()) {
        if (task != pid && status_field(read(task, "status"), "Tgid") == std::to_string(task)) {
            add(TaskStat(read(task, "stat")));
        }
    }
    return times;
}

} // namespace perfattach
