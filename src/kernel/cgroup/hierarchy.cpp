// SPDX-License-Identifier: MIT
#include "kernel/cgroup/hierarchy.hpp"

#include "base/text.hpp"
#include "kernel/fs/files.hpp"

#include <fmt/format.h>

#include <algorithm>

namespace perfattach {

std::string CgroupHierarchy::description() const {
    return fmt::format("the {} hierarchy, {}", is_v1() ? "perf_event controller's" : "cgroup2",
                       mount ? "at " + mount->directory : "which is not mounted");
}

// Each line is "id:controllers:path".
std::optional<std::string_view> CgroupHierarchy::path_in(std::string_view memberships) const {
    for (const std::string_view line : split(memberships, '\n')) {
        if (const Halves fields = cut(line, ':'); parse_digits(fields.before, 10) == id) {
            return cut(fields.after, ':').after;
        }
    }
    return std::nullopt;
}

// A mount root above our cgroup namespace ("/..") cannot be compared with any path.
std::string_view CgroupHierarchy::mounted_part() const {
    const bool is_a_part = mount && mount->root != "/" && !mount->root.starts_with("/..");
    return is_a_part ? std::string_view(mount->root) : std::string_view();
}

std::optional<std::string> CgroupHierarchy::below_mount(std::string_view path) const {
    if (!mount || path.starts_with("/..") || !path.starts_with(mounted_part())) {
        return std::nullopt;
    }
    path.remove_prefix(mounted_part().size());
    if (!path.empty() && !path.starts_with('/')) {
        return std::nullopt;
    }
    return path.empty() ? "/" : std::string(path);
}

std::vector<CgroupHierarchy> cgroup_hierarchies(const Kernel &kernel) {
    std::vector<CgroupHierarchy> hierarchies;
    // Only version 1 hierarchies list their controllers in this file, even if not mounted here.
    const std::string own = read_text(kernel.proc("thread-self/cgroup")).value_or("");
    for (const std::string_view line : split(own, '\n')) {
        const Halves fields = cut(line, ':');
        if (std::ranges::count(split(cut(fields.after, ':').before, ','), "perf_event") > 0) {
            const auto id = static_cast<uint32_t>(parse_digits(fields.before, 10).value_or(0));
            hierarchies.push_back({id, find_mount(kernel, "cgroup", "perf_event")});
        }
    }
    hierarchies.push_back({0, find_mount(kernel, "cgroup2")});
    return hierarchies;
}

} // namespace perfattach
