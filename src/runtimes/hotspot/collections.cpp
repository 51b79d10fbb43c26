// SPDX-License-Identifier: MIT
#include "runtimes/hotspot/collections.hpp"

namespace perfattach {

void Collections::count(const VmLayout &layout, RemoteMemory &memory, uint64_t now) {
    heap_ = heap_ != 0 ? heap_ : memory.get(layout.java_heap_address);
    std::array<uint32_t, 2> counts{};
    if (!memory.read(heap_ + layout.collections, &counts, sizeof counts)) {
        return;
    }
    const bool is_first = std::exchange(counted_at_, now) == 0 && counts[0] != 0;
    last_at_ = is_first || counts[0] != counts_[0] || layout.has_uncounted_cycles ? now : last_at_;
    last_full_at_ = is_first || counts[1] != counts_[1] ? now : last_full_at_;
    counts_ = counts;
}

} // namespace perfattach
