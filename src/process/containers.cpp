// SPDX-License-Identifier: MIT
#include "process/containers.hpp"

#include "base/error.hpp"
#include "base/text.hpp"
#include "kernel/cgroup.hpp"
#include "kernel/files.hpp"
#include "kernel/mounts.hpp"

#include <filesystem>

namespace perfattach {
namespace {

constexpr size_t most_paths = 4096;

} // namespace

// "/docker/ID", "/system.slice/docker-ID.scope", ".../cri-containerd-ID.scope". Where containers
// nest, the innermost is meant.
std::string_view container_id_in(std::string_view cgroup) {
    constexpr size_t id_length = 64;
    std::string_view id;
    for (std::string_view name : split(cgroup, '/')) {
        if (name.find("conmon") != std::string_view::npos) {
            continue; // CRI-O's and Podman's monitor, which is outside its container
        }
        if (constexpr std::string_view unit = ".scope"; name.ends_with(unit)) {
            name.remove_suffix(unit.size());
        }
        name.remove_prefix(name.find_last_of("-:") + 1);
        if (name.size() == id_length &&
            name.find_first_not_of("0123456789abcdef") == std::string_view::npos) {
            id = name;
        }
    }
    return id;
}

Containers::Containers(const Kernel &kernel)
    : kernel_(kernel), mount_(find_mount(kernel, "cgroup2")) {}

void Containers::locate(Process &process, pid_t tid) {
    if (const uint64_t id = inode_of(kernel_.proc(fmt::format("{}/ns/mnt", tid)))) {
        process.mount_namespace = id;
    }
    if (auto found = path_in_procfs(tid)) {
        if (const uint64_t id = id_of(*found)) {
            process.cgroup_id = id;
            remember(id, std::move(*found));
        }
    }
}

const std::string &Containers::path(uint64_t cgroup_id, pid_t tid) {
    if (const auto known = paths_.find(cgroup_id); known != paths_.end()) {
        return known->second;
    }
    // The thread may have moved or exited since. A path that is outside our cgroup namespace cannot
    // be checked, but still shows its container.
    auto found = cgroup_id != 0 ? path_in_procfs(tid) : "";
    if (cgroup_id != 0 && (!found || id_of(*found) != cgroup_id)) {
        const bool is_beyond_us = found && (!mount_ || found->starts_with("/.."));
        found = is_beyond_us ? found : search(cgroup_id);
    }
    return remember(cgroup_id, found.value_or(""));
}

std::string Containers::normalise(std::string_view cgroup) const {
    const auto tidy = [](std::string_view path) {
        return std::filesystem::path(fmt::format("/./{}/", path)).lexically_normal().string();
    };
    std::string path = tidy(trim(cgroup));
    if (mount_ && path.starts_with(tidy(*mount_))) {
        path.erase(0, tidy(*mount_).size() - 1);
    }
    return path.size() > 1 ? path.substr(0, path.size() - 1) : path;
}

std::optional<std::string> Containers::path_in_procfs(pid_t tid) const {
    const std::string text = if_readable([&] {
                                 return read_text(kernel_.proc(fmt::format("{}/cgroup", tid)));
                             }).value_or("");
    for (const std::string_view line : split(text, '\n')) {
        if (constexpr std::string_view unified = "0::"; line.starts_with(unified)) {
            return std::string(without_deleted_mark(line.substr(unified.size())));
        }
    }
    return std::nullopt;
}

// A cgroup's id is its folder's inode number.
uint64_t Containers::id_of(const std::string &path) const {
    return mount_ && !path.starts_with("/..") ? inode_of(*mount_ + path) : 0;
}

std::optional<std::string> Containers::search(uint64_t cgroup_id) const {
    if (!mount_) {
        return std::nullopt;
    }
    for (std::vector<Cgroup> pending{{*mount_, "/", inode_of(*mount_)}}; !pending.empty();) {
        const Cgroup cgroup = std::move(pending.back());
        pending.pop_back();
        if (cgroup.id == cgroup_id) {
            return cgroup.path;
        }
        std::ranges::move(if_readable([&] { return cgroup.children(); }),
                          std::back_inserter(pending));
    }
    return std::nullopt;
}

const std::string &Containers::remember(uint64_t cgroup_id, std::string path) {
    if (paths_.size() >= most_paths) {
        paths_.clear();
    }
    return paths_[cgroup_id] = std::move(path);
}

} // namespace perfattach
