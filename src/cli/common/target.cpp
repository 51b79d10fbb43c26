// SPDX-License-Identifier: MIT
#include "cli/common/target.hpp"

#include "cli/common/text.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

namespace perfattach::cli {

std::string describe(const Target &target) {
    std::string what = "the whole system";
    if (target.kind() == Target::Kind::command) {
        what = in_quotes(join(target.command, " "));
    } else if (!target.tids.empty()) {
        what = fmt::format("{} {}", target.tids.size() > 1 ? "threads" : "thread",
                           fmt::join(target.tids, ", "));
    } else if (!target.more_pids.empty()) {
        what = fmt::format("processes {}{}", fmt::join(target.pids(), ", "),
                           target.no_inherit ? "" : " and their descendants");
    } else if (target.pid != 0) {
        what = fmt::format("process {}{}", target.pid,
                           target.no_inherit ? "" : " and its descendants");
    } else if (target.cgroup) {
        what = "cgroup " + in_quotes(*target.cgroup);
    }
    if (target.cpus) {
        const bool several = target.cpus->find_first_of(",-") != std::string::npos;
        what += fmt::format(" on {} {}", several ? "CPUs" : "CPU", escaped(*target.cpus));
    }
    return what;
}

} // namespace perfattach::cli
