// SPDX-License-Identifier: MIT
#pragma once

#include "base/arithmetic.hpp"
#include "binary/symbol.hpp"

#include <algorithm>
#include <array>
#include <span>
#include <utility>

namespace perfattach {

// Indexes into a batch of addresses, from `first` up to but not including `last`.
struct Run {
    size_t first = 0;
    size_t last = 0;

    bool empty() const { return first >= last; }
};

inline Run run_within(std::span<const uint64_t> addresses, uint64_t start, uint64_t size) {
    const uint64_t end = saturating_add(start, size);
    const auto first = std::ranges::lower_bound(addresses, start);
    const bool is_empty = first == addresses.end() || *first >= end;
    const auto last = is_empty ? first : std::lower_bound(first, addresses.end(), end);
    return {static_cast<size_t>(first - addresses.begin()),
            static_cast<size_t>(last - addresses.begin())};
}

// A batch of ascending addresses, and the names found for them so far.
class Naming {
public:
    // Names may use 512 bytes per address, plus `memory` bytes. Names that do not fit are dropped.
    Naming(std::span<const uint64_t> addresses, size_t memory)
        : addresses_(addresses), symbols_(addresses.size()),
          room_(saturating_add(memory, 512 * addresses.size())) {}

    size_t size() const { return addresses_.size(); }
    uint64_t address(size_t i) const { return addresses_[i]; }
    const Symbol &symbol(size_t i) const { return symbols_[i]; }
    bool is_named(size_t i) const { return !symbols_[i].lines.empty(); }
    bool is_complete() const {
        return std::ranges::none_of(symbols_, [](const Symbol &s) { return s.lines.empty(); });
    }

    std::span<const uint64_t> addresses() const { return addresses_; }
    Run within(uint64_t start, uint64_t size) const { return run_within(addresses_, start, size); }

    // The last of `lines` belongs to the function that begins at `start`.
    void set_name(size_t i, std::vector<SourceLine> lines, uint64_t start) {
        size_t bytes = 0;
        for (const SourceLine &line : lines) {
            bytes += sizeof line + unless_charged(line.function) + unless_charged(line.source_file);
        }
        if (!lines.empty() && !lines.back().function.empty() && bytes <= room_) {
            room_ -= bytes;
            symbols_[i] = {std::move(lines), addresses_[i] - start};
        } else {
            charged_ = {};
        }
    }

    std::vector<Symbol> take() { return std::move(symbols_); }

private:
    // Neighbouring addresses share most of their strings.
    size_t unless_charged(const SharedText &text) {
        const char *&slot =
            charged_[reinterpret_cast<uintptr_t>(text.c_str()) / 16 % charged_.size()];
        return std::exchange(slot, text.c_str()) == text.c_str() ? 0 : text.size();
    }

    std::array<const char *, 251> charged_{};
    std::span<const uint64_t> addresses_;
    std::vector<Symbol> symbols_;
    uint64_t room_;
};

// A segment tree that finds the greatest claim on each index. Adding a claim costs O(log n) however
// many indexes it covers, so overlapping symbols cost no extra time. `Claim{}` is the least.
template <typename Claim>
class Claims {
public:
    explicit Claims(size_t count) : count_(count), tree_(2 * count) {}

    void add(Run run, const Claim &claim) {
        for (size_t low = run.first + count_, high = run.last + count_; low < high;
             low = (low + 1) / 2, high /= 2) {
            if (low % 2 == 1) {
                tree_[low] = std::max(tree_[low], claim);
            }
            if (high % 2 == 1) {
                tree_[high - 1] = std::max(tree_[high - 1], claim);
            }
        }
    }

    Claim winner(size_t i) const {
        Claim best{};
        for (size_t node = i + count_; node > 0; node /= 2) {
            best = std::max(best, tree_[node]);
        }
        return best;
    }

private:
    size_t count_;
    std::vector<Claim> tree_; // node n is the parent of 2n and 2n + 1; the indexes are the leaves
};

} // namespace perfattach
