// SPDX-License-Identifier: MIT
#pragma once

#include <cstdint>
#include <cstring>
#include <optional>
#include <span>

namespace perfattach {

// The part of a thread's stack that a sample holds, by the addresses that it had.
class StackCopy {
public:
    StackCopy(uint64_t start, std::span<const std::byte> bytes) : start_(start), bytes_(bytes) {}

    uint64_t start() const { return start_; }

    bool holds(uint64_t address, size_t size) const {
        return bytes_.size() >= size && address - start_ <= bytes_.size() - size;
    }

    std::optional<uint64_t> word(uint64_t address) const {
        uint64_t value = 0;
        if (!holds(address, sizeof value)) {
            return std::nullopt;
        }
        std::memcpy(&value, bytes_.data() + (address - start_), sizeof value);
        return value;
    }

private:
    uint64_t start_;
    std::span<const std::byte> bytes_;
};

// A number worked out from a sample, or the reason why there is none.
struct Value {
    enum class State : uint8_t { known, outside_copy, lost_register, garbage };

    State state;
    uint64_t number = 0;

    explicit operator bool() const { return state == State::known; }
};

} // namespace perfattach
