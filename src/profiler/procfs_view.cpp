// SPDX-License-Identifier: MIT
#include "profiler/procfs_view.hpp"

#include "base/text.hpp"
#include "kernel/fs/files.hpp"
#include "kernel/tasks.hpp"

namespace perfattach {
namespace {

// The kernel's PROC_PID_INIT_INO.
constexpr uint64_t root_pid_namespace = 0xeffffffc;

pid_t id_in(std::string_view status, std::string_view field) {
    return static_cast<pid_t>(parse_digits(status_field(status, field), 10).value_or(0));
}

// The field has an id for each namespace from the procfs's down to the task's.
bool is_nested(std::string_view status) {
    return status_field(status, "NSpid").find('\t') != std::string_view::npos;
}

// Returns the inode of the procfs's pid namespace, or 0. Any process in that namespace shows it.
// Tries our nearest ancestor first, as pid 1 is often inaccessible even to root.
uint64_t namespace_of(const Kernel &kernel, std::string status) {
    for (pid_t pid = id_in(status, "Tgid"); pid != 0;) {
        const uint64_t inode =
            is_nested(status) ? 0 : inode_of(kernel.proc(fmt::format("{}/ns/pid", pid)));
        if (inode != 0) {
            return inode;
        }
        pid = id_in(status, "PPid");
        status = read_text(kernel.proc(fmt::format("{}/status", pid))).value_or("");
    }
    return inode_of(kernel.proc("1/ns/pid"));
}

} // namespace

ProcfsView ProcfsView::open(const Kernel &own_kernel, const ProfilerOptions &options) {
    require_own_procfs(own_kernel);
    ProcfsView view{own_kernel.with_procfs(options.procfs)};
    const Kernel &kernel = view.kernel;
    const auto own = read_text(kernel.proc("thread-self/status"));
    if (!own) {
        throw Error(ENOENT, PERFATTACH_REASON_NOT_MOUNTED,
                    "{} is not the procfs of this pid namespace or of one above it; mount the "
                    "host's /proc there",
                    quote(options.procfs));
    }
    view.is_foreign = is_nested(*own);
    const uint64_t inode =
        view.is_foreign ? namespace_of(kernel, *own) : inode_of(kernel.proc("self/ns/pid"));
    if (inode == 0 && view.is_foreign) {
        throw Error(EACCES, PERFATTACH_REASON_PERMISSION,
                    "cannot look at the processes in {}; grant CAP_SYS_PTRACE",
                    quote(options.procfs));
    }
    view.pid_namespace = inode == root_pid_namespace ? 0 : inode;
    view.most_chain_frames = read_integer(kernel.proc("sys/kernel/perf_event_max_stack"))
                                 .value_or(view.most_chain_frames);
    if (!options.is_task()) {
        return view;
    }
    const pid_t wanted = options.set.pid;
    const auto status =
        wanted == 0 ? own : read_text(kernel.proc(fmt::format("{}/status", wanted)));
    if (!status) {
        throw Error(ESRCH, PERFATTACH_REASON_NO_TARGET,
                    "there is no {} {}: it has exited, or is in another pid namespace",
                    options.scope == PERFATTACH_PROFILER_SCOPE_THREAD ? "thread" : "process",
                    wanted);
    }
    view.pid = id_in(*status, "Tgid");
    view.tid = id_in(*status, "Pid");
    return view;
}

} // namespace perfattach
