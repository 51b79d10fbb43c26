// SPDX-License-Identifier: MIT
#include "cli/stat/tasks.hpp"

#include "base/text.hpp"

#include <fmt/format.h>

#include <fstream>
#include <set>

namespace perfattach::cli {
namespace {

// A field of the task's status file, such as "PPid", or 0 if the task has gone.
pid_t id_in_status(pid_t task, std::string_view field) {
    std::ifstream status(fmt::format("/proc/{}/status", task));
    for (std::string line; std::getline(status, line);) {
        if (const Halves halves = cut(line, ':'); halves.before == field) {
            return static_cast<pid_t>(parse_digits(trim(halves.after), 10).value_or(0));
        }
    }
    return 0;
}

bool descends_from_any(pid_t pid, const std::set<pid_t> &ancestors) {
    // Ids that are used again during the walk could form a loop.
    std::set<pid_t> seen{pid};
    while ((pid = id_in_status(pid, "PPid")) != 0 && seen.insert(pid).second) {
        if (ancestors.contains(pid)) {
            return true;
        }
    }
    return false;
}

} // namespace

std::vector<pid_t> distinct_processes(const Target &target) {
    std::set<pid_t> processes;
    std::vector<pid_t> pids;
    for (const pid_t pid : target.pids()) {
        // The id may be that of another thread of a listed process.
        const pid_t process = id_in_status(pid, "Tgid");
        if (processes.insert(process != 0 ? process : pid).second) {
            pids.push_back(pid);
        }
    }
    if (!target.no_inherit && pids.size() > 1) {
        std::erase_if(pids, [&](pid_t pid) { return descends_from_any(pid, processes); });
    }
    return pids;
}

void identify_thread(Place &thread) {
    std::ifstream file(fmt::format("/proc/{}/comm", thread.tid));
    std::string name;
    std::getline(file, name, '\0');
    const pid_t process = id_in_status(thread.tid, "Tgid");
    if (name.ends_with('\n') && process != 0) {
        name.pop_back();
        thread.comm = printable(name);
        thread.pid = process;
    }
}

} // namespace perfattach::cli
