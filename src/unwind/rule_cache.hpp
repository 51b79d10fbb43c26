// SPDX-License-Identifier: MIT
#pragma once

#include "unwind/frame_rule.hpp"

#include <cstddef>
#include <unordered_set>

namespace perfattach {

// Rules by address. Few rules differ, so each is stored once, and an address takes one hash slot.
class RuleCache {
public:
    const FrameRule *find(uint64_t key) const {
        return slots_.empty() ? nullptr : slots_[position_of(key)].rule;
    }

    // Clears the cache first if it would grow past `memory` bytes.
    const FrameRule &add(uint64_t key, FrameRule rule, size_t memory);

    size_t memory() const { return (slots_.size() * sizeof(Slot)) + rule_bytes_; }

private:
    struct Slot {
        uint64_t key = 0;
        const FrameRule *rule = nullptr;
    };
    struct Hash {
        size_t operator()(const FrameRule &rule) const;
    };

    static constexpr uint64_t hash_multiplier = 0x9e3779b97f4a7c15;

    size_t position_of(uint64_t key) const {
        const size_t mask = slots_.size() - 1;
        size_t position = ((key * hash_multiplier) >> 32) & mask;
        while (slots_[position].rule && slots_[position].key != key) {
            position = (position + 1) & mask;
        }
        return position;
    }

    std::vector<Slot> slots_; // a power of two, and at most half full
    size_t used_ = 0;
    std::unordered_set<FrameRule, Hash> rules_;
    size_t rule_bytes_ = 0;
};

} // namespace perfattach
