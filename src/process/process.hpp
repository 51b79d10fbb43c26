// SPDX-License-Identifier: MIT
#pragma once

#include "process/region.hpp"

#include <sys/types.h>

#include <map>

namespace perfattach {

// One process between two execs: its code, its threads' names and its container.
class Process {
public:
    explicit Process(pid_t id) : pid(id) {}

    // A child that has just been forked from it.
    Process forked(pid_t child) const;

    // Puts the extent in place of whatever it overlaps.
    void map(const Extent &extent);
    void unmap(uint64_t start);
    void unmap_if_same(const Extent &extent);
    Region *region_at(uint64_t address) const;
    // Whether it is a Go program with no other code, whose frames all have frame pointers.
    bool is_pure_go() const;

    size_t memory() const;

    pid_t pid;
    std::string executable;
    std::map<pid_t, std::string> comms;
    uint64_t mount_namespace = 0;
    uint64_t cgroup_id = 0;
    std::shared_ptr<const Fd> perf_map;

    // As the BPF source gives them, or 0.
    uint64_t image = 0;
    uint64_t layout = 0;

    // When each last happened, on the samples' clock; 0 is never.
    uint64_t active_at = 0;
    uint64_t exited_at = 0;
    uint64_t maps_read_at = 0;
    uint64_t container_read_at = 0;
    uint64_t perf_map_sought_at = 0;

private:
    // In ascending order. Those of files are shared with forked children.
    std::vector<std::shared_ptr<Region>> regions_;
};

} // namespace perfattach
