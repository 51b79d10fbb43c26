// SPDX-License-Identifier: MIT
#include "process/region.hpp"

#include <algorithm>

namespace perfattach {

Region *region_at(std::span<const std::shared_ptr<Region>> regions, uint64_t address) {
    const auto found = std::ranges::upper_bound(regions, address, {},
                                                [](const auto &region) { return region->limit; });
    return found != regions.end() && (*found)->start <= address ? found->get() : nullptr;
}

bool has_generated_code(std::span<const std::shared_ptr<Region>> regions) {
    return std::ranges::any_of(regions, [](const auto &region) {
        return region->inode == 0 &&
               (!region->path.starts_with('[') || region->path.starts_with("[anon"));
    });
}

} // namespace perfattach
