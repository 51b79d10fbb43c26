// SPDX-License-Identifier: MIT
#pragma once

#include "kernel/kernel.hpp"
#include "process/process.hpp"

#include <optional>
#include <unordered_map>

namespace perfattach {

// The id that Docker, containerd, CRI-O or Podman put in a cgroup's path, or "".
std::string_view container_id_in(std::string_view cgroup);

// Which mount namespace and cgroup2 cgroup a process is in, and that cgroup's path.
class Containers {
public:
    explicit Containers(const Kernel &kernel);

    // For samples that do not carry the two ids. A process that has gone keeps those that it had.
    void locate(Process &process, pid_t tid);

    // The path below the mount of a cgroup that this thread was seen in, or "".
    const std::string &path(uint64_t cgroup_id, pid_t tid);

    // A caller's folder or path, as path() would give it.
    std::string normalise(std::string_view cgroup) const;

private:
    std::optional<std::string> path_in_procfs(pid_t tid) const;
    uint64_t id_of(const std::string &path) const;
    std::optional<std::string> search(uint64_t cgroup_id) const;
    const std::string &remember(uint64_t cgroup_id, std::string path);

    const Kernel &kernel_;
    std::optional<std::string> mount_;
    std::unordered_map<uint64_t, std::string> paths_;
};

} // namespace perfattach
