// SPDX-License-Identifier: MIT
#include "process/process.hpp"

#include <algorithm>

namespace perfattach {
namespace {

size_t memory_of(const Extent &extent) {
    return sizeof(Region) + 80 + extent.path.size();
}

std::shared_ptr<Region> part_of(const Region &whole, uint64_t start, uint64_t limit) {
    auto part = std::make_shared<Region>(static_cast<const Extent &>(whole), whole.mapped_at);
    part->file_offset = whole.inode != 0 ? whole.offset_of(start) : 0;
    part->start = start;
    part->limit = limit;
    return part;
}

} // namespace

Process Process::forked(pid_t child, uint64_t time) {
    Process copy(child, time);
    copy.executable = executable;
    copy.mount_namespace = mount_namespace;
    copy.cgroup_id = cgroup_id;
    copy.checked_gaps = checked_gaps;
    copy.has_generated_code = has_generated_code;
    copy.regions_ = regions_;
    copy.region_memory_ = region_memory_;
    copy.are_regions_shared_ = are_regions_shared_ = true;
    return copy;
}

std::shared_ptr<const Regions> Process::share_regions() {
    are_regions_shared_ = true;
    return regions_;
}

Regions &Process::own_regions() {
    if (are_regions_shared_) {
        regions_ = std::make_shared<Regions>(*regions_);
        are_regions_shared_ = false;
    }
    return *regions_;
}

bool Process::has(const Extent &extent) const {
    const Extent *known = region_at(extent.start);
    return known && *known == extent;
}

void Process::map(const Extent &extent, uint64_t time, size_t memory) {
    Regions &regions = own_regions();
    const auto first = std::ranges::upper_bound(regions, extent.start, {},
                                                [](const auto &region) { return region->limit; });
    auto last = first;
    auto added = std::make_shared<Region>(extent, time);
    has_new_code = true;
    has_generated_code |= is_generated_code(extent);
    size_t bytes = region_memory_;
    for (; last != regions.end() && (*last)->start < extent.limit; last++) {
        added->replaces_file |= (*last)->inode != 0 || (*last)->replaces_file;
        (*last)->is_replaced = true;
        bytes -= memory_of(**last);
    }
    Regions replacement;
    if (first != last && (*first)->start < extent.start) {
        replacement.push_back(part_of(**first, (*first)->start, extent.start));
    }
    replacement.push_back(std::move(added));
    if (first != last && last[-1]->limit > extent.limit) {
        replacement.push_back(part_of(*last[-1], extent.limit, last[-1]->limit));
    }
    if (bytes > memory) {
        replacement.clear();
    }
    for (const auto &region : replacement) {
        bytes += memory_of(*region);
    }
    const auto at = regions.erase(first, last);
    region_memory_ = bytes;
    regions.insert(at, replacement.begin(), replacement.end());
}

void Process::unmap_if(const std::function<bool(const Region &)> &is_gone) {
    std::erase_if(own_regions(), [&](const auto &region) {
        const bool goes = is_gone(*region);
        region_memory_ -= goes ? memory_of(*region) : 0;
        return goes;
    });
}

size_t Process::memory() const {
    constexpr size_t per_thread = 80;
    return sizeof(Process) + sizeof(Image) + 128 + executable.size() + region_memory_ +
           (comms.size() * per_thread);
}

} // namespace perfattach
