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

} // namespace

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
        throw Error(ENOENT, PERFATTACH_REASON_NOT_MOUNTED,
                    "cannot find cgroup {}: no cgroup file system is mounted; mount cgroup2 on "
                    "/sys/fs/cgroup",
                    quote(path));
    }
    if (Fd cgroup = open_if_cgroup(*mount + "/" + path)) {
        return cgroup;
    }
    throw Error(ENOENT, PERFATTACH_REASON_NO_TARGET,
                "there is no cgroup {}; give its folder, or its path below {}", quote(path),
                *mount);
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
