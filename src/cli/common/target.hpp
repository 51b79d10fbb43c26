// SPDX-License-Identifier: MIT
#pragma once

#include <sys/types.h>

#include <chrono>
#include <optional>
#include <string>
#include <vector>

namespace perfattach::cli {

// What to watch and for how long, as the flags gave it.
struct Target {
    enum class Kind { system, process, threads, cgroup, namespaces, command };

    bool all_cpus = false;
    pid_t pid = 0;
    std::vector<pid_t> more_pids; // The rest of a list that starts with `pid`.
    std::vector<pid_t> tids;
    std::optional<std::string> cgroup;
    std::vector<uint64_t> mount_namespaces;
    std::optional<std::string> cpus;
    bool cpus_imply_system = true; // As in perf. If false, `cpus` only restricts the target.
    bool no_inherit = false;
    std::optional<std::chrono::nanoseconds> duration;
    std::vector<std::string> command; // With another kind of target, it only sets the duration.

    Kind kind() const {
        if (pid != 0) {
            return Kind::process;
        }
        if (!tids.empty()) {
            return Kind::threads;
        }
        if (cgroup) {
            return Kind::cgroup;
        }
        if (!mount_namespaces.empty()) {
            return Kind::namespaces;
        }
        const bool whole = all_cpus || (cpus && cpus_imply_system) || command.empty();
        return whole ? Kind::system : Kind::command;
    }

    bool is_task() const { return pid != 0 || !tids.empty() || kind() == Kind::command; }

    std::vector<pid_t> pids() const {
        std::vector<pid_t> all = more_pids;
        all.insert(all.begin(), pid != 0 ? 1 : 0, pid);
        return all;
    }
};

// Such as "process 42 on CPUs 0-3".
std::string describe(const Target &target);

} // namespace perfattach::cli
