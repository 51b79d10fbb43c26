// SPDX-License-Identifier: MIT
#include "runtimes/remote_memory.hpp"

namespace perfattach {

bool ProcessMemory::read(std::span<const Range> ranges, void *out) {
    auto *to = static_cast<uint8_t *>(out);
    for (const Range &range : ranges) {
        if (process_.read_memory(range.address, {to, range.size}) != range.size) {
            return false;
        }
        to += range.size;
    }
    return true;
}

bool is_over_share(const Budget &budget, const Budget::Charge &cache) {
    return cache.bytes() > budget.room(Budget::runtimes);
}

} // namespace perfattach
