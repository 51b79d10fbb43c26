// SPDX-License-Identifier: MIT
#pragma once

#include "base/arithmetic.hpp"

#include <perfattach/count.h>

#include <algorithm>
#include <array>
#include <vector>

namespace perfattach {

// Where an interval starts.
enum Since : size_t { since_reset, since_delta };

// The counts of one group at one spot, across any number of kernel events in succession.
//
// The kernel's own reset clears neither the times nor what exited threads counted, so resets and
// deltas only move baselines here.
class Tally {
public:
    explicit Tally(size_t values) : columns_(first_value + values) {}

    // Takes the enabled time, running time and values that the present kernel events show. While a
    // thread exits, the kernel briefly has its counts in neither place; the totals do not dip.
    void advance(const uint64_t *counts) {
        for (Column &column : columns_) {
            column.total = std::max(column.total, column.carried + *counts++);
        }
    }

    // The next kernel events start from zero.
    void carry_over() {
        for (Column &column : columns_) {
            column.carried = column.total;
        }
    }

    void restart(Since since) {
        for (Column &column : columns_) {
            column.baseline[since] = column.total;
        }
        flags_[since] = 0;
    }

    // Marks the intervals that are under way.
    void flag(uint32_t flags) {
        flags_[since_reset] |= flags;
        flags_[since_delta] |= flags;
    }

    // Adds one value's interval to a row, scaled by this tally's own times.
    [[gnu::always_inline]] void add_to(perf_set_count &row, size_t slot, Since since) const {
        const uint64_t running = interval(1, since);
        const uint64_t enabled = std::max(interval(0, since), running);
        const uint64_t raw = interval(first_value + slot, since);
        uint64_t value = raw;
        if (running < enabled) {
            value = running > 0 ? multiply_divide(raw, enabled, running) : raw;
            row.flags |= running > 0 ? 0 : PERF_SET_COUNT_STARVED;
        }
        row.value = saturating_add(row.value, value);
        row.raw = saturating_add(row.raw, raw);
        row.enabled_ns = saturating_add(row.enabled_ns, enabled);
        row.running_ns = saturating_add(row.running_ns, running);
        row.flags |= flags_[since];
    }

private:
    static constexpr size_t first_value = 2;

    struct Column {
        uint64_t total = 0;
        uint64_t carried = 0;
        std::array<uint64_t, 2> baseline{};
    };

    uint64_t interval(size_t column, Since since) const {
        return columns_[column].total - columns_[column].baseline[since];
    }

    std::vector<Column> columns_;
    std::array<uint32_t, 2> flags_{};
};

// Gives its state to a row that all its tallies have been added to.
inline void settle(perf_set_count &row) {
    if (row.running_ns == 0 && row.raw == 0) {
        row.state = PERF_SET_STATE_NOT_COUNTED;
        return;
    }
    row.state = row.running_ns == row.enabled_ns ? PERF_SET_STATE_EXACT : PERF_SET_STATE_SCALED;
    if (row.flags & PERF_SET_COUNT_STARVED) {
        row.flags |= PERF_SET_COUNT_PARTIAL;
    }
}

} // namespace perfattach
