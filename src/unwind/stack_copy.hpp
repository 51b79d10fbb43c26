// SPDX-License-Identifier: MIT
#pragma once

#include <array>
#include <cstdint>
#include <cstring>
#include <optional>
#include <span>

namespace perfattach {

// Some bytes of a thread's stack, and the address that they had.
struct StackPiece {
    uint64_t start = 0;
    std::span<const std::byte> bytes;

    bool holds(uint64_t address, size_t size) const {
        return bytes.size() >= size && address - start <= bytes.size() - size;
    }
};

// The stack bytes in a sample. There can be two pieces, as a signal handler can run on a different
// stack from the code that it interrupted.
class StackCopy {
public:
    explicit StackCopy(StackPiece first, StackPiece interrupted = {})
        : pieces_{first, interrupted} {}

    bool holds(uint64_t address, size_t size) const {
        return pieces_[0].holds(address, size) || pieces_[1].holds(address, size);
    }

    // Whether a longer copy would include the address.
    bool lies_beyond(uint64_t address) const {
        constexpr uint64_t deepest = 8 << 20;
        return address - pieces_[pieces_[1].bytes.empty() ? 0 : 1].start < deepest;
    }

    std::optional<uint64_t> word(uint64_t address) const {
        uint64_t value = 0;
        for (const StackPiece &piece : pieces_) {
            if (piece.holds(address, sizeof value)) {
                std::memcpy(&value, piece.bytes.data() + (address - piece.start), sizeof value);
                return value;
            }
        }
        return std::nullopt;
    }

private:
    std::array<StackPiece, 2> pieces_;
};

// A number computed from a sample, or the reason why it could not be.
struct Value {
    enum class State : uint8_t { known, outside_copy, lost_register, garbage };

    State state;
    uint64_t number = 0; // for outside_copy: the address that was needed, or 0

    explicit operator bool() const { return state == State::known; }
};

} // namespace perfattach
