// SPDX-License-Identifier: MIT
#include "process/region.hpp"

#include <algorithm>

namespace perfattach {

Region *region_at(std::span<const std::shared_ptr<Region>> regions, uint64_t address) {
    const auto found = std::ranges::upper_bound(regions, address, {},
                                                [](const auto &region) { return region->limit; });
    return found != regions.end() && (*found)->start <= address ? found->get() : nullptr;
}

bool is_generated_code(const Extent &extent) {
    return extent.inode == 0 && (!extent.path.starts_with('[') || extent.path.starts_with("[anon"));
}

} // namespace perfattach
