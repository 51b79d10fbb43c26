// SPDX-License-Identifier: MIT
#pragma once

#include <array>
#include <atomic>
#include <cstddef>
#include <cstdint>

namespace perfattach {

// Divides a profiler's or symbolizer's memory limit among its uses. Thread-safe.
class Budget {
public:
    // The uses that grow with the samples. The first four have a guaranteed minimum share.
    enum Use : uint8_t { history, rules, names, runtimes, stacks, tables, use_count };

    // `fixed` is set aside for what does not grow, such as buffers.
    Budget(size_t limit, size_t fixed) : limit_(limit), fixed_(fixed) {}

    // The most that `use` may hold now, including what it already holds.
    size_t allowance(Use use) const;
    size_t used(Use use) const { return used_[use].load(std::memory_order_relaxed); }
    size_t room(Use use) const;
    size_t in_use() const;

    // Memory that counts as used until the Charge is destroyed.
    class Charge {
    public:
        Charge(Budget &budget, Use use) : used_(budget.used_[use]) {}
        Charge(const Charge &) = delete;
        ~Charge() { set(0); }

        size_t bytes() const { return bytes_; }
        void set(size_t bytes);

    private:
        std::atomic<size_t> &used_;
        std::atomic<size_t> bytes_ = 0;
    };

private:
    size_t limit_;
    size_t fixed_;
    std::array<std::atomic<size_t>, use_count> used_{};
};

} // namespace perfattach
