// SPDX-License-Identifier: MIT
#include "unwind/rule_cache.hpp"

#include <algorithm>
#include <bit>
#include <utility>

namespace perfattach {

size_t RuleCache::Hash::operator()(const FrameRule &rule) const {
    auto hash = std::bit_cast<uint64_t>(rule.cfa);
    for (const Recovery &recovery : rule.registers) {
        hash = (std::rotl(hash, 29) * hash_multiplier) + std::bit_cast<uint64_t>(recovery);
    }
    for (const Operation &operation : rule.operations) {
        hash = (std::rotl(hash, 29) * hash_multiplier) + operation.first;
    }
    return hash;
}

const FrameRule &RuleCache::add(uint64_t key, FrameRule rule, size_t memory) {
    constexpr size_t fewest_slots = 32;
    constexpr size_t overhead = 64; // of the set and the allocator
    const size_t bytes = overhead + sizeof rule + (rule.registers.capacity() * sizeof(Recovery)) +
                         (rule.operations.capacity() * sizeof(Operation));
    const auto is_full = [&] { return 2 * used_ >= slots_.size(); };
    const size_t growth = is_full() ? 2 * slots_.size() * sizeof(Slot) : 0;
    if (this->memory() + growth + bytes > memory) {
        *this = {};
    }
    if (is_full()) {
        const size_t size = std::max(fewest_slots, 2 * slots_.size());
        for (const Slot &slot : std::exchange(slots_, std::vector<Slot>(size))) {
            if (slot.rule) {
                slots_[position_of(slot.key)] = slot;
            }
        }
    }
    const auto [kept, is_new] = rules_.insert(std::move(rule));
    rule_bytes_ += is_new ? bytes : 0;
    slots_[position_of(key)] = {key, &*kept};
    used_++;
    return *kept;
}

} // namespace perfattach
