// SPDX-License-Identifier: MIT
#include "process/process.hpp"

#include <algorithm>

namespace perfattach {
namespace {

uint64_t limit_of(const std::shared_ptr<Region> &region) {
    return region->limit;
}

std::shared_ptr<Region> part_of(const Region &whole, uint64_t start, uint64_t limit) {
    auto part = std::make_shared<Region>(whole);
    part->file_offset = whole.offset_of(start);
    part->start = start;
    part->limit = limit;
    return part;
}

} // namespace

Process Process::forked(pid_t child) const {
    Process copy(child);
    copy.executable = executable;
    copy.mount_namespace = mount_namespace;
    copy.cgroup_id = cgroup_id;
    copy.regions_ = regions_;
    // A child's JIT writes a perf map of its own.
    for (std::shared_ptr<Region> &region : copy.regions_) {
        if (region->inode == 0 || (region->seek_at != 0 && !region->module)) {
            region = std::make_shared<Region>(static_cast<const Extent &>(*region));
        }
    }
    return copy;
}

void Process::map(const Extent &extent) {
    const auto first = std::ranges::upper_bound(regions_, extent.start, {}, limit_of);
    auto last = first;
    while (last != regions_.end() && (*last)->start < extent.limit) {
        last++;
    }
    if (first != last && static_cast<const Extent &>(**first) == extent) {
        return;
    }
    std::vector<std::shared_ptr<Region>> replacement;
    if (first != last && (*first)->start < extent.start) {
        replacement.push_back(part_of(**first, (*first)->start, extent.start));
    }
    replacement.push_back(std::make_shared<Region>(extent));
    if (first != last && last[-1]->limit > extent.limit) {
        replacement.push_back(part_of(*last[-1], extent.limit, last[-1]->limit));
    }
    regions_.insert(regions_.erase(first, last), replacement.begin(), replacement.end());
}

void Process::unmap(uint64_t start) {
    const auto found = std::ranges::upper_bound(regions_, start, {}, limit_of);
    if (found != regions_.end() && (*found)->start == start) {
        regions_.erase(found);
    }
}

void Process::unmap_if_same(const Extent &extent) {
    if (const Extent *mapped = region_at(extent.start); mapped && *mapped == extent) {
        unmap(extent.start);
    }
}

Region *Process::region_at(uint64_t address) const {
    const auto found = std::ranges::upper_bound(regions_, address, {}, limit_of);
    return found != regions_.end() && (*found)->start <= address ? found->get() : nullptr;
}

bool Process::is_pure_go() const {
    const auto is_go = [](const auto &region) {
        return region->module && region->module->binary->is_pure_go();
    };
    const auto is_go_or_kernels = [&](const auto &region) {
        return is_go(region) || region->path.starts_with('[');
    };
    return std::ranges::all_of(regions_, is_go_or_kernels) && std::ranges::any_of(regions_, is_go);
}

size_t Process::memory() const {
    constexpr size_t per_region = sizeof(Region) + 96; // with a usual path
    constexpr size_t per_thread = 80;
    return sizeof(Process) + regions_.size() * per_region + comms.size() * per_thread;
}

} // namespace perfattach
