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

// A group's enabled and running times at one binding, by which its values are scaled.
class Times {
public:
    Times(uint64_t enabled, uint64_t running, uint32_t flags)
        : running_(running), enabled_(std::max(enabled, running)),
          flags_(flags | (running == 0 && enabled > 0 ? PERF_SET_COUNT_STARVED : 0)) {}

    void add_to(perf_set_count &row, uint64_t raw) const {
        uint64_t value = raw;
        if (running_ < enabled_ && running_ > 0) {
            value = multiply_divide(raw, enabled_, running_);
        }
        row.value = saturating_add(row.value, value);
        row.raw = saturating_add(row.raw, raw);
        row.enabled_ns = saturating_add(row.enabled_ns, enabled_);
        row.running_ns = saturating_add(row.running_ns, running_);
        row.flags |= flags_;
    }

    bool is_exact() const { return running_ == enabled_ && running_ > 0 && flags_ == 0; }
    // Equivalent to add_to() and set_state() on an empty row, if is_exact().
    void write_exact(perf_set_count &row, uint64_t raw) const {
        row.value = row.raw = raw;
        row.enabled_ns = row.running_ns = running_;
        row.state = PERF_SET_STATE_EXACT;
    }

private:
    uint64_t running_;
    uint64_t enabled_;
    uint32_t flags_;
};

// The counts of one group at one binding, accumulated over successive kernel events.
//
// The kernel's own reset clears neither the times nor what exited threads counted, so resets and
// deltas only move baselines here.
class Totals {
    struct Column {
        uint64_t total = 0;
        uint64_t carried = 0;
        std::array<uint64_t, 2> baseline{};

        uint64_t growth(Since since) const { return total - baseline[since]; }
    };

public:
    enum : size_t { enabled_column, running_column, first_value };

    explicit Totals(size_t values) : columns_(first_value + values) {}

    // Takes the enabled time, running time and values of the current kernel events. While a thread
    // exits, the kernel briefly omits its counts, so the totals are kept from decreasing.
    void advance(const uint64_t *counts) {
        for (Column &column : columns_) {
            column.total = std::max(column.total, column.carried + *counts++);
        }
    }

    // Since the open, whatever the baselines.
    uint64_t total(size_t column) const { return columns_[first_value + column].total; }

    // What to add to the current kernel event's count, modulo 2^64, for the total since the reset.
    uint64_t offset(size_t column) const {
        return columns_[column].carried - columns_[column].baseline[since_reset];
    }

    // For a gauge event: every interval reports the current level.
    void set_level(size_t slot, uint64_t level) { columns_[first_value + slot] = {level}; }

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

    // Flags both current intervals.
    void flag(uint32_t flags) {
        flags_[since_reset] |= flags;
        flags_[since_delta] |= flags;
    }

    // The counts since a reset or the last delta. Valid until the Totals next change.
    class Interval {
    public:
        Interval(const Totals &totals, Since since)
            : values_(&totals.columns_[first_value]), since_(since),
              times_(totals.columns_[enabled_column].growth(since),
                     totals.columns_[running_column].growth(since), totals.flags_[since]) {}

        void add_to(perf_set_count &row, size_t slot) const {
            times_.add_to(row, values_[slot].growth(since_));
        }

        bool is_exact() const { return times_.is_exact(); }
        void write_exact(perf_set_count &row, size_t slot) const {
            times_.write_exact(row, values_[slot].growth(since_));
        }

    private:
        const Column *values_;
        Since since_;
        Times times_;
    };

    void add_to(perf_set_count &row, size_t slot, Since since) const {
        Interval(*this, since).add_to(row, slot);
    }

private:
    std::vector<Column> columns_;
    std::array<uint32_t, 2> flags_{};
};

// Sets a row's state, after all its totals have been added.
inline void set_state(perf_set_count &row) {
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
