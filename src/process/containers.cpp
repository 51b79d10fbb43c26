// SPDX-License-Identifier: MIT
#include "process/containers.hpp"

#include "base/error.hpp"
#include "base/text.hpp"
#include "kernel/cgroup/cgroup.hpp"
#include "kernel/clock.hpp"
#include "kernel/fs/files.hpp"

#include <algorithm>
#include <fcntl.h>

namespace perfattach {
namespace {

// The kernel's PROC_CGROUP_INIT_INO.
constexpr uint64_t root_cgroup_namespace = 0xeffffffb;

std::optional<std::string> path_in(const CgroupHierarchy &hierarchy, std::string_view memberships) {
    const auto path = hierarchy.path_in(memberships);
    return path ? std::optional(std::string(without_deleted_mark(*path))) : std::nullopt;
}

uint64_t marked(const CgroupHierarchy &hierarchy, uint64_t inode) {
    return inode != 0 && hierarchy.is_v1() ? inode | v1_cgroup_mark : inode;
}

// A cgroup's id is its directory's inode number.
uint64_t id_of(const CgroupHierarchy &hierarchy, const std::string &path) {
    const auto below = hierarchy.below_mount(path);
    return below && hierarchy.mount
               ? marked(hierarchy, inode_of(hierarchy.mount->directory + *below))
               : 0;
}

// A cgroup's file handle is its id. Returns "" if no cgroup has the id, and nullopt without
// CAP_DAC_READ_SEARCH.
std::optional<std::string> directory_with_id(const std::string &mount, uint64_t inode) {
    struct {
        uint32_t size = sizeof id;
        int type = 0xfe; // FILEID_KERNFS
        uint64_t id;
    } handle{.id = inode};
    const Fd top = open_directory(mount);
    const Fd found(
        open_by_handle_at(top.get(), reinterpret_cast<file_handle *>(&handle), O_PATH | O_CLOEXEC));
    if (!found) {
        return errno == ESTALE ? std::optional(std::string()) : std::nullopt;
    }
    return read_link(link_to(found));
}

std::optional<std::string> search(const CgroupHierarchy &hierarchy, uint64_t cgroup_id) {
    const std::string &top = hierarchy.mount->directory;
    for (std::vector<Cgroup> pending{{top, "/", inode_of(top)}}; !pending.empty();) {
        const Cgroup cgroup = std::move(pending.back());
        pending.pop_back();
        if (marked(hierarchy, cgroup.id) == cgroup_id) {
            return std::string(hierarchy.mounted_part()) + cgroup.path;
        }
        std::ranges::move(if_readable([&] { return cgroup.children(); }),
                          std::back_inserter(pending));
    }
    return std::nullopt;
}

} // namespace

Containers::Containers(const Kernel &kernel, size_t memory)
    : kernel_(kernel), hierarchies_(cgroup_hierarchies(kernel)),
      is_in_root_namespace_(inode_of(kernel.proc("self/ns/cgroup")) == root_cgroup_namespace),
      most_bytes_(memory / 2) {}

// The perf record's path starts at the root cgroup, which is unknown inside a cgroup namespace.
void Containers::note_new(uint64_t inode, const std::string &path) {
    if (is_in_root_namespace_) {
        remember(marked(hierarchies_.front(), inode), path);
    }
}

void Containers::locate(Process &process, pid_t tid) {
    if (const uint64_t id = inode_of(kernel_.proc(fmt::format("{}/ns/mnt", tid)))) {
        process.mount_namespace = id;
    }
    const std::string memberships = memberships_of(tid);
    const auto is_at_root = [&](const CgroupHierarchy &hierarchy) {
        return hierarchy.path_in(memberships).value_or("/") == "/";
    };
    const auto below_root = std::ranges::find_if_not(hierarchies_, is_at_root);
    const CgroupHierarchy &hierarchy =
        below_root != hierarchies_.end() ? *below_root : hierarchies_.front();
    if (auto found = path_in(hierarchy, memberships)) {
        if (const uint64_t id = id_of(hierarchy, *found)) {
            process.cgroup_id = id;
            remember(id, std::move(*found));
        }
    }
}

const std::string &Containers::path(uint64_t cgroup_id, pid_t tid) {
    if (const auto known = paths_.find(cgroup_id); known != paths_.end()) {
        return known->second;
    }
    if (const auto older = older_paths_.find(cgroup_id); older != older_paths_.end()) {
        return remember(cgroup_id, older->second);
    }
    if (cgroup_id == 0) {
        return remember(cgroup_id, "");
    }
    // The thread may have moved or exited since the sample. A path outside our mount cannot be
    // checked against the id, but still identifies the container.
    const CgroupHierarchy &hierarchy = hierarchy_of(cgroup_id);
    auto found = path_in(hierarchy, memberships_of(tid));
    if (!found || (hierarchy.below_mount(*found) && id_of(hierarchy, *found) != cgroup_id)) {
        found = find(hierarchy, cgroup_id);
    }
    return remember(cgroup_id, found.value_or(""));
}

std::optional<std::string> Containers::find(const CgroupHierarchy &hierarchy, uint64_t cgroup_id) {
    if (!hierarchy.mount) {
        return std::nullopt;
    }
    const std::string &top = hierarchy.mount->directory;
    const auto directory = directory_with_id(top, cgroup_id & ~v1_cgroup_mark);
    if (directory && directory->starts_with(top)) {
        std::string path = std::string(hierarchy.mounted_part()) + directory->substr(top.size());
        path = path.empty() ? "/" : path;
        return id_of(hierarchy, path) == cgroup_id ? std::optional(path) : std::nullopt;
    }
    // Searches of the whole tree are limited to 2% of the time.
    const uint64_t began = monotonic_now();
    if (directory || began < search_at_) {
        return std::nullopt;
    }
    auto found = search(hierarchy, cgroup_id);
    search_at_ = began + (50 * (monotonic_now() - began));
    return found;
}

std::string Containers::shown_path(uint64_t cgroup_id, const std::string &path) const {
    const CgroupHierarchy &hierarchy = hierarchy_of(cgroup_id);
    return hierarchy.mounted_part().empty() ? path : hierarchy.below_mount(path).value_or("");
}

const CgroupHierarchy &Containers::hierarchy_of(uint64_t cgroup_id) const {
    return (cgroup_id & v1_cgroup_mark) != 0 ? hierarchies_.front() : hierarchies_.back();
}

std::string Containers::memberships_of(pid_t tid) const {
    return if_readable([&] { return read_text(kernel_.proc(fmt::format("{}/cgroup", tid))); })
        .value_or("");
}

const std::string &Containers::remember(uint64_t cgroup_id, std::string path) {
    constexpr size_t entry = 96;
    bytes_ += entry + path.size();
    if (bytes_ > most_bytes_) {
        older_paths_ = std::exchange(paths_, {});
        bytes_ = 0;
    }
    return paths_[cgroup_id] = std::move(path);
}

} // namespace perfattach
