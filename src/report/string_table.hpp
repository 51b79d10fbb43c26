// SPDX-License-Identifier: MIT
#pragma once

#include <cstdint>
#include <deque>
#include <string>
#include <string_view>
#include <unordered_map>

namespace perfattach {

// Numbers distinct strings from 0, in the order in which they are first seen.
class StringTable {
public:
    uint32_t id(std::string_view text) {
        if (const auto known = ids_.find(text); known != ids_.end()) {
            return known->second;
        }
        const auto next = static_cast<uint32_t>(strings_.size());
        ids_.emplace(strings_.emplace_back(text), next);
        return next;
    }

    const std::deque<std::string> &strings() const { return strings_; }

private:
    std::deque<std::string> strings_; // a deque, as the keys of `ids_` point into it
    std::unordered_map<std::string_view, uint32_t> ids_;
};

} // namespace perfattach
