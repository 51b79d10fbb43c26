// SPDX-License-Identifier: MIT
#include "kernel/cgroup.hpp"

#include "base/error.hpp"
#include "base/text.hpp"
#include "kernel/files.hpp"
#include "kernel/mounts.hpp"

#include <fcntl.h>
#include <linux/magic.h>
#include <sys/stat.h>
#include <sys/vfs.h>

#include <filesystem>

namespace perfattach {
namespace {

Fd open_if_cgroup(const std::string &path) {
    Fd folder = open_folder(path);
    if (!folder) {
        return {};
    }
    struct statfs system{};
    if (fstatfs(folder.get(), &system) != 0) {
        throw system_error(errno, "examine " + quote(path));
    }
    const bool is_cgroup =
        system.f_type == CGROUP2_SUPER_MAGIC || system.f_type == CGROUP_SUPER_MAGIC;
    return is_cgroup ? std::move(folder) : Fd();
}

std::optional<Cgroup> cgroup2_at(const std::string &path) {
    std::error_code error;
    const std::filesystem::path folder = std::filesystem::canonical(path, error);
    if (error == std::errc::not_enough_memory) {
        throw std::bad_alloc();
    }
    struct statfs system{};
    struct stat status{};
    if (error || statfs(folder.c_str(), &system) != 0 || system.f_type != CGROUP2_SUPER_MAGIC ||
        stat(folder.c_str(), &status) != 0 || !S_ISDIR(status.st_mode)) {
        return std::nullopt;
    }
    // The caller may see several mounts, as in a container that is also given the host's.
    std::filesystem::path mount = folder;
    for (struct stat above{}; mount.has_relative_path() &&
                              stat(mount.parent_path().c_str(), &above) == 0 &&
                              above.st_dev == status.st_dev;) {
        mount = mount.parent_path();
    }
    const std::string below = mount == folder ? "" : folder.lexically_relative(mount).string();
    return Cgroup{folder, "/" + below, status.st_ino};
}

Error no_cgroup_mount(std::string_view cgroup) {
    return {ENOENT, PERFATTACH_REASON_NOT_MOUNTED,
            "cannot find cgroup {}: no cgroup file system is mounted; mount cgroup2 on "
            "/sys/fs/cgroup",
            quote(cgroup)};
}

Error no_such_cgroup(std::string_view cgroup, std::string_view mount) {
    return {ENOENT, PERFATTACH_REASON_NO_TARGET,
            "there is no cgroup {}; give its folder, or its path below {}", quote(cgroup), mount};
}

} // namespace

bool Cgroup::exists() const {
    return inode_of(folder) == id;
}

std::optional<Cgroup> Cgroup::parent() const {
    if (path == "/") {
        return std::nullopt;
    }
    const size_t step = name().size() + 1;
    const std::string above = folder.substr(0, folder.size() - step);
    return Cgroup{above, path.substr(0, std::max<size_t>(path.size() - step, 1)), inode_of(above)};
}

std::vector<Cgroup> Cgroup::children() const {
    std::vector<Cgroup> found;
    const Fd listing(open(folder.c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC));
    if (!listing && errno != ENOENT && errno != ENODEV && errno != EACCES &&
        errno != ENAMETOOLONG) {
        throw system_error(errno, "list cgroup " + quote(path));
    }
    // A folder has two links, and one more for each folder in it.
    if (struct stat status{}; !listing || fstat(listing.get(), &status) != 0 ||
                              status.st_ino != id || status.st_nlink == 2) {
        return found;
    }
    for (const auto &[child, inode] : list_subfolders(listing, folder)) {
        found.push_back({fmt::format("{}/{}", folder, child),
                         fmt::format("{}/{}", path == "/" ? "" : path, child), inode});
    }
    return found;
}

CgroupFinder::CgroupFinder(const Kernel &kernel) : mount_(find_mount(kernel, "cgroup2")) {}

Cgroup CgroupFinder::find(std::string_view text) const {
    const std::string path(trim(text));
    if (path.empty()) {
        throw invalid_argument("a cgroup's path is empty; the root's is '/'");
    }
    std::optional<Cgroup> found = path.starts_with('/') ? cgroup2_at(path) : std::nullopt;
    if (!found && !mount_) {
        throw no_cgroup_mount(path);
    }
    found = found ? found : cgroup2_at(*mount_ + "/" + path);
    if (!found) {
        throw no_such_cgroup(path, *mount_);
    }
    return *found;
}

Fd open_cgroup(const Kernel &kernel, const std::string &path) {
    if (Fd cgroup = path.starts_with('/') ? open_if_cgroup(path) : Fd()) {
        return cgroup;
    }
    // The perf_event controller is in cgroup2 unless a v1 hierarchy has claimed it.
    auto mount = find_mount(kernel, "cgroup", "perf_event");
    if (!mount) {
        mount = find_mount(kernel, "cgroup2");
    }
    if (!mount) {
        throw no_cgroup_mount(path);
    }
    if (Fd cgroup = open_if_cgroup(*mount + "/" + path)) {
        return cgroup;
    }
    throw no_such_cgroup(path, *mount);
}

bool samples_show_cgroups(const Kernel &kernel) {
    // Only version 1 hierarchies list their controllers there, whether or not we see them mounted.
    if (read_text(kernel.proc("self/cgroup")).value_or("").find("perf_event") !=
        std::string::npos) {
        return false;
    }
    perf_event_attr attr = dummy_attr();
    attr.sample_type = PERF_SAMPLE_CGROUP;
    return kernel.open_event(attr, {}, -1).error != EINVAL;
}

bool cgroup_was_removed(const Fd &cgroup) {
    struct stat status{};
    return fstatat(cgroup.get(), "cgroup.procs", &status, 0) != 0 && errno == ENOENT;
}

} // namespace perfattach
