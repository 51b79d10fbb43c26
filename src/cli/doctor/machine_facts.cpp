// SPDX-License-Identifier: MIT
#include "cli/doctor/machine_facts.hpp"

#include "cli/common/table.hpp"
#include "cli/common/text.hpp"

#include <fmt/format.h>
#include <linux/capability.h>
#include <perfattach/perfattach.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/utsname.h>
#include <unistd.h>

#include <array>
#include <fstream>

namespace perfattach::cli {
namespace {

// The rest of the first line that starts with `prefix`.
std::string line_of(const std::string &path, std::string_view prefix = "") {
    std::ifstream file(path);
    for (std::string line; std::getline(file, line);) {
        if (line.starts_with(prefix)) {
            return line.substr(prefix.size());
        }
    }
    return "unknown";
}

// Lists the capabilities in `set` that matter to perf events and BPF.
std::string capabilities(std::string_view set) {
    constexpr std::array<std::pair<int, const char *>, 4> relevant{{
        {CAP_PERFMON, "CAP_PERFMON"},
        {CAP_BPF, "CAP_BPF"},
        {CAP_SYS_ADMIN, "CAP_SYS_ADMIN"},
        {CAP_SYS_PTRACE, "CAP_SYS_PTRACE"},
    }};
    const std::string mask = line_of("/proc/self/status", set);
    if (mask == "unknown") {
        return "unknown";
    }
    std::vector<std::string> held;
    for (const auto &[bit, name] : relevant) {
        if ((std::stoull(mask, nullptr, 16) >> bit & 1) != 0) {
            held.emplace_back(name);
        }
    }
    return held.empty() ? "none" : join(held, ", ");
}

std::string limits(decltype(RLIMIT_NOFILE) resource, uint64_t unit) {
    const auto text = [unit](rlim_t value) {
        return value == RLIM_INFINITY ? "unlimited" : with_commas(value / unit);
    };
    rlimit limit{};
    getrlimit(resource, &limit);
    return fmt::format("{} soft, {} hard", text(limit.rlim_cur), text(limit.rlim_max));
}

} // namespace

std::string machine_facts() {
    utsname system{};
    uname(&system);
    Table table({{}, {}});
    table.add({"Library", perfattach_version()});
    table.add({"Kernel", fmt::format("{} on {}", system.release, system.machine)});
    table.add({"Online CPUs", line_of("/sys/devices/system/cpu/online")});
    for (const std::string name : {"perf_event_paranoid", "perf_event_max_sample_rate"}) {
        table.add({name, line_of("/proc/sys/kernel/" + name)});
    }
    table.add(
        {"User", fmt::format("uid {}{}", geteuid(),
                             prctl(PR_GET_NO_NEW_PRIVS, 0, 0, 0, 0) > 0 ? ", no_new_privs" : "")});
    table.add({"Effective capabilities", capabilities("CapEff:")});
    table.add({"Bounding set", capabilities("CapBnd:")});
    table.add({"Seccomp", prctl(PR_GET_SECCOMP) > 0 ? "a filter is in force" : "no filter"});
    table.add({"Open files", limits(RLIMIT_NOFILE, 1)});
    table.add({"Locked memory (KiB)", limits(RLIMIT_MEMLOCK, 1024)});
    return table.take_text();
}

} // namespace perfattach::cli
