// SPDX-License-Identifier: MIT
#include "profiler/sources/thread_list.hpp"

#include "base/text.hpp"
#include "kernel/cgroup/cgroup.hpp"
#include "kernel/fs/files.hpp"
#include "kernel/tasks.hpp"

#include <algorithm>

namespace perfattach {
namespace {

pid_t pid_in(std::string_view text) {
    return static_cast<pid_t>(parse_digits(text, 10).value_or(0));
}

std::vector<pid_t> threads_under(const Kernel &kernel, const std::string &name) {
    std::vector<pid_t> threads;
    // The cgroup may have been removed since the open.
    std::vector<Cgroup> cgroups = if_readable([&] { return find_cgroups(kernel, {&name, 1}); });
    while (!cgroups.empty()) {
        const Cgroup cgroup = std::move(cgroups.back());
        cgroups.pop_back();
        const char *file = cgroup.hierarchy == 0 ? "/cgroup.threads" : "/tasks";
        const auto text = if_readable([&] { return read_text(cgroup.directory + file); });
        std::ranges::transform(split(text ? *text : std::string_view(), '\n'),
                               std::back_inserter(threads), pid_in);
        std::ranges::move(cgroup.children(), std::back_inserter(cgroups));
    }
    std::erase(threads, 0);
    std::ranges::sort(threads);
    return threads;
}

} // namespace

std::map<pid_t, pid_t> threads_in_scope(const ProfilerOptions &options, const ProcfsView &view) {
    const Kernel &kernel = view.kernel;
    if (options.scope == PERFATTACH_PROFILER_SCOPE_THREAD) {
        return {{view.tid, view.pid}};
    }
    std::map<pid_t, pid_t> threads;
    if (options.is_task() && !options.has(PERFATTACH_PROFILE_CHILDREN)) {
        for (const pid_t tid : list_threads(kernel, view.pid, false)) {
            threads.emplace(tid, view.pid);
        }
        return threads;
    }
    const bool is_system = options.scope == PERFATTACH_PROFILER_SCOPE_SYSTEM;
    std::vector<pid_t> listed;
    if (is_system) {
        std::ranges::transform(list_directory(kernel.proc("")), std::back_inserter(listed), pid_in);
    } else {
        listed = options.is_task() ? list_threads(kernel, view.pid, true)
                                   : threads_under(kernel, options.set.cgroup);
    }
    // One thread's status gives its process, and that gives all its other threads.
    for (const pid_t first : listed) {
        if (first == 0 || threads.contains(first)) {
            continue;
        }
        const auto status =
            if_readable([&] { return read_text(kernel.proc(fmt::format("{}/status", first))); });
        const pid_t pid = pid_in(status_field(status.value_or(""), "Tgid"));
        for (const pid_t tid : if_readable([&] { return list_threads(kernel, pid, false); })) {
            if (is_system || std::ranges::binary_search(listed, tid)) {
                threads.emplace(tid, pid);
            }
        }
    }
    return threads;
}

} // namespace perfattach
