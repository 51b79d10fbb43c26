// SPDX-License-Identifier: MIT
#include "kernel/cgroup_hierarchy.hpp"

#include "base/text.hpp"
#include "kernel/files.hpp"

#include <fmt/format.h>

#include <algorithm>

namespace perfattach {
namespace {

// "/" becomes "". So does a root above our cgroup namespace, which no path can be compared with.
std::string_view prefix_of(const std::optional<Mount> &mount) {
    return !mount || mount->root == "/" || mount->root.starts_with("/..")
               ? ""
               : std::string_view(mount->root);
}

} // namespace

std::string CgroupHierarchy::description() const {
    return fmt::format("the {} hierarchy, {}", is_v1() ? "perf_event controller's" : "cgroup2",
                       mount ? "at " + mount->folder : "which is not mounted");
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

std::optional<std::string> CgroupHierarchy::folder_of(std::string_view path) const {
    const std::string_view prefix = prefix_of(mount);
    if (!mount || path.starts_with("/..") || !path.starts_with(prefix)) {
        return std::nullopt;
    }
    path.remove_prefix(prefix.size());
    if (!path.empty() && !path.starts_with('/')) {
        return std::nullopt;
    }
    return mount->folder + std::string(path);
}

std::string CgroupHierarchy::path_of(std::string_view below_mount) const {
    const std::string_view prefix = prefix_of(mount);
    return fmt::format("{}{}", prefix, below_mount == "/" && !prefix.empty() ? "" : below_mount);
}

std::vector<CgroupHierarchy> cgroup_hierarchies(const Kernel &kernel) {
    std::vector<CgroupHierarchy> hierarchies;
    // Only version 1 hierarchies list their controllers there, whether or not we see them mounted.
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
