// SPDX-License-Identifier: MIT
#include "kernel/cgroup/cgroup.hpp"

#include "base/error.hpp"
#include "base/text.hpp"
#include "kernel/fs/file_stamp.hpp"
#include "kernel/fs/files.hpp"

#include <fcntl.h>
#include <linux/magic.h>
#include <sys/stat.h>
#include <sys/vfs.h>

#include <filesystem>

namespace perfattach {
namespace {

// Each version 1 hierarchy is a file system of its own.
bool belongs(const CgroupHierarchy &hierarchy, const struct statfs &system,
             const struct stat &directory) {
    if (!hierarchy.is_v1()) {
        return system.f_type == CGROUP2_SUPER_MAGIC;
    }
    struct stat mount{};
    return hierarchy.mount && stat(hierarchy.mount->directory.c_str(), &mount) == 0 &&
           mount.st_dev == directory.st_dev;
}

std::optional<Cgroup> cgroup_at(const CgroupHierarchy &hierarchy, const std::string &path) {
    std::error_code error;
    const std::filesystem::path directory = std::filesystem::canonical(path, error);
    if (error == std::errc::not_enough_memory) {
        throw std::bad_alloc();
    }
    struct statfs system{};
    struct stat status{};
    if (error || statfs(directory.c_str(), &system) != 0 || stat(directory.c_str(), &status) != 0 ||
        !S_ISDIR(status.st_mode) || !belongs(hierarchy, system, status)) {
        return std::nullopt;
    }
    // The caller may see several mounts, as in a container that is also given the host's.
    std::filesystem::path mount = directory;
    for (struct stat above{}; mount.has_relative_path() &&
                              stat(mount.parent_path().c_str(), &above) == 0 &&
                              above.st_dev == status.st_dev;) {
        mount = mount.parent_path();
    }
    const std::string below =
        mount == directory ? "" : directory.lexically_relative(mount).string();
    const bool is_first_mount = hierarchy.mount && mount == hierarchy.mount->directory;
    return Cgroup{directory, "/" + below, status.st_ino, hierarchy.id,
                  std::string(is_first_mount ? hierarchy.mounted_part() : "")};
}

std::optional<Cgroup> find_in(const CgroupHierarchy &hierarchy, const std::string &name) {
    std::optional<Cgroup> found = name.starts_with('/') ? cgroup_at(hierarchy, name) : std::nullopt;
    return found || !hierarchy.mount
               ? found
               : cgroup_at(hierarchy, hierarchy.mount->directory + "/" + name);
}

Error no_such_cgroup(const CgroupHierarchy &hierarchy, const std::string &name) {
    if (!hierarchy.mount) {
        return {ENOENT, PERFATTACH_REASON_NOT_MOUNTED, "cannot find cgroup {}: {}", quote(name),
                hierarchy.is_v1()
                    ? "the perf_event controller's hierarchy is not mounted; mount it "
                      "with 'mount -t cgroup -o perf_event cgroup DIRECTORY'"
                    : "cgroup2 is not mounted; mount it on /sys/fs/cgroup"};
    }
    return {ENOENT, PERFATTACH_REASON_NO_TARGET,
            "there is no cgroup {} in {}; give its directory, or its path below that", quote(name),
            hierarchy.description()};
}

} // namespace

bool Cgroup::exists() const {
    return inode_of(directory) == id;
}

std::optional<Cgroup> Cgroup::parent() const {
    if (path == "/") {
        return std::nullopt;
    }
    const size_t step = name().size() + 1;
    const std::string above = directory.substr(0, directory.size() - step);
    return Cgroup{above, path.substr(0, std::max<size_t>(path.size() - step, 1)), inode_of(above),
                  hierarchy, above_mount};
}

std::vector<Cgroup> Cgroup::children() const {
    std::vector<Cgroup> found;
    const Fd listing(open(directory.c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC));
    if (!listing && errno != ENOENT && errno != ENODEV && errno != EACCES &&
        errno != ENAMETOOLONG) {
        throw system_error(errno, "list cgroup " + quote(path));
    }
    // A link count of 2 means no subdirectories, as each one adds a link.
    if (struct stat status{}; !listing || fstat(listing.get(), &status) != 0 ||
                              status.st_ino != id || status.st_nlink == 2) {
        return found;
    }
    for (const auto &[child, inode] : list_subdirectories(listing, directory)) {
        found.push_back({fmt::format("{}/{}", directory, child),
                         fmt::format("{}/{}", path == "/" ? "" : path, child), inode, hierarchy,
                         above_mount});
    }
    return found;
}

std::vector<Cgroup> find_cgroups(const Kernel &kernel, std::span<const std::string> names) {
    std::optional<Error> failure;
    size_t most_found = 0;
    for (const CgroupHierarchy &hierarchy : cgroup_hierarchies(kernel)) {
        std::vector<Cgroup> found;
        for (const std::string &name : names) {
            std::optional<Cgroup> cgroup = find_in(hierarchy, name);
            if (!cgroup) {
                break;
            }
            found.push_back(std::move(*cgroup));
        }
        if (found.size() == names.size()) {
            return found;
        }
        if (!failure || found.size() > most_found) {
            most_found = found.size();
            failure = no_such_cgroup(hierarchy, names[most_found]);
        }
    }
    throw Error(failure.value());
}

Cgroup find_cgroup(const Kernel &kernel, const std::string &name) {
    return find_cgroups(kernel, {&name, 1}).front();
}

Fd open_cgroup(const Cgroup &cgroup) {
    Fd opened = open_directory(cgroup.directory);
    if (!opened) {
        throw Error(ENOENT, PERFATTACH_REASON_NO_TARGET, "cgroup {} has just been removed",
                    quote(cgroup.path));
    }
    return opened;
}

std::string cgroup_path_for(std::span<const CgroupHierarchy> hierarchies, std::string_view name) {
    const auto normal = [](std::string_view path) {
        return std::filesystem::path(fmt::format("/./{}/", path)).lexically_normal().string();
    };
    std::string path = normal(trim(name));
    for (const CgroupHierarchy &hierarchy : hierarchies) {
        if (const std::string top = hierarchy.mount ? normal(hierarchy.mount->directory) : "";
            hierarchy.mount && path.starts_with(top)) {
            path.erase(0, top.size() - 1);
            break;
        }
    }
    return path.size() > 1 ? path.substr(0, path.size() - 1) : path;
}

bool samples_show_cgroups(const Kernel &kernel) {
    perf_event_attr attr = dummy_attr();
    attr.sample_type = PERF_SAMPLE_CGROUP;
    return kernel.open_event(attr, {}, -1).error != EINVAL;
}

Fd open_root_cgroup(int cgroup) {
    Fd directory = Fd::duplicate(cgroup);
    for (FileStamp below = FileStamp::of(directory); below.inode != root_cgroup_id;) {
        directory = Fd(openat(directory.get(), "..", O_RDONLY | O_CLOEXEC));
        const FileStamp above = FileStamp::of(directory);
        if (above.device != below.device || above.inode == below.inode) {
            return {};
        }
        below = above;
    }
    return directory;
}

bool cgroup_was_removed(const Fd &cgroup) {
    struct stat status{};
    return fstatat(cgroup.get(), "cgroup.procs", &status, 0) != 0 && errno == ENOENT;
}

} // namespace perfattach
