// SPDX-License-Identifier: MIT
#pragma once

#include "process/image.hpp"
#include "process/region.hpp"
#include "stream/raw_sample.hpp"

#include <map>

namespace perfattach {

// One process between two execs: its code, its threads' names and its container.
class Process {
public:
    Process(pid_t id, uint64_t began_at) : pid(id), image(std::make_shared<Image>(id, began_at)) {}

    // Returns the state of a child that this process has just forked.
    Process forked(pid_t child, uint64_t time);

    // Replaces whatever the extent overlaps. If the regions use more than `memory` bytes, only
    // removes the overlapped regions.
    void map(const Extent &extent, uint64_t time, size_t memory = SIZE_MAX);
    void unmap_if(const std::function<bool(const Region &)> &is_gone);
    Region *region_at(uint64_t address) const { return perfattach::region_at(*regions_, address); }
    // Whether exactly this extent is mapped.
    bool has(const Extent &extent) const;
    // Returns a copy-on-write snapshot, which later changes to the process do not affect.
    std::shared_ptr<const Regions> share_regions();

    size_t memory() const;

    pid_t pid;
    std::shared_ptr<Image> image;
    std::string executable;
    std::map<pid_t, std::string> comms;
    uint64_t mount_namespace = 0;
    uint64_t cgroup_id = 0;

    std::optional<CodeVersion> code_version; // at its last sample that had one
    uint64_t layout_checked = 0;             // for runtimes, by the paths of its regions

    bool has_new_code = true;        // since its last sample
    bool has_generated_code = false; // it has mapped some
    bool has_sampled_jit = false;    // and it has been sampled since

    uint64_t checked_gaps = 0; // History's count of gaps when the mappings were last checked

    // When each last happened, on the samples' clock; 0 is never.
    uint64_t active_at = 0;
    uint64_t exited_at = 0;
    uint64_t maps_read_at = 0;
    uint64_t container_read_at = 0;

private:
    Regions &own_regions();

    std::shared_ptr<Regions> regions_ = std::make_shared<Regions>();
    bool are_regions_shared_ = false;
    size_t region_memory_ = 0;
};

} // namespace perfattach
