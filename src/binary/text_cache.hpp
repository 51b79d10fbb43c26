// SPDX-License-Identifier: MIT
#pragma once

#include "base/shared_text.hpp"

#include <cstdint>
#include <unordered_map>

namespace perfattach {

// Strings that are slow to read or demangle, by their place in a file. It starts afresh when full.
class TextCache {
public:
    explicit TextCache(size_t most_bytes) : most_bytes_(most_bytes) {}

    size_t memory() const { return bytes_; }

    SharedText get(uint64_t key, auto make) {
        if (const auto known = texts_.find(key); known != texts_.end()) {
            return known->second;
        }
        constexpr size_t overhead = 128;
        SharedText text = make();
        if (bytes_ > most_bytes_) {
            texts_.clear();
            bytes_ = 0;
        }
        texts_.emplace(key, text);
        bytes_ += overhead + text.size();
        return text;
    }

private:
    std::unordered_map<uint64_t, SharedText> texts_;
    size_t bytes_ = 0;
    size_t most_bytes_;
};

} // namespace perfattach
