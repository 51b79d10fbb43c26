// SPDX-License-Identifier: MIT
#include "profiler/title.hpp"

#include "base/text.hpp"
#include "kernel/fs/files.hpp"

namespace perfattach {

std::string title_of(const ProfilerOptions &options, const ProcfsView &view) {
    if (!options.title.empty()) {
        return options.title;
    }
    std::string title = options.is_by_namespace() ? "some mount namespaces" : "the whole system";
    if (options.is_task()) {
        const bool is_thread = options.scope == PERFATTACH_PROFILER_SCOPE_THREAD;
        const pid_t id = is_thread ? view.tid : view.pid;
        const auto name =
            if_readable([&] { return read_text(view.kernel.proc(fmt::format("{}/comm", id))); });
        title = fmt::format("{} {}{}", is_thread ? "thread" : "process", id,
                            name ? " (" + *name + ")" : "");
    } else if (options.scope == PERFATTACH_PROFILER_SCOPE_CGROUP) {
        title = "cgroup " + options.set.cgroup;
    }
    return printable(title + (options.set.cpus ? " on CPUs " + options.set.cpus->text() : ""));
}

} // namespace perfattach
