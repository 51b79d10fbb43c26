// SPDX-License-Identifier: MIT
#pragma once

#include "base/out_array.hpp"
#include "meter/columns.hpp"
#include "meter/counter_table.hpp"
#include "set/totals.hpp"

#include <perfattach/meter.h>

namespace perfattach {

// Sums the CounterTable rows of some CPUs. Rows without multiplexing need no scaling, so they are
// added word by word. The arrays are large, so only the used part is initialized.
class Sum {
public:
    explicit Sum(const Columns &columns) : columns_(columns.all()), shape_(columns.settings()) {}

    void add(const Words &words) {
        if (shape_.has_timers && was_multiplexed(words)) {
            add_scaled(words);
            return;
        }
        const bool is_first = !std::exchange(has_exact_, true);
        for (size_t word = 0, width = shape_.words; word < width; word++) {
            exact_[word] = words[word] + (is_first ? 0 : exact_[word]);
        }
    }

    // Appends a count for each column.
    void write(int cpu, uint32_t flags, OutArray<perf_set_count> &out) {
        uint32_t event = 0;
        for (const Column &column : columns_) {
            perf_set_count row = column.unsupported ? unsupported : count_of(column, event, flags);
            row.flags |= column.description.flags;
            row.event = event++;
            row.cpu = cpu;
            out.append(row);
        }
    }

private:
    static constexpr perf_set_count unsupported{.state = PERF_SET_STATE_UNSUPPORTED};

    bool was_multiplexed(const Words &words) const {
        return std::ranges::any_of(columns_, [&](const Column &column) {
            return words[column.running] != words[column.enabled];
        });
    }

    void add_scaled(const Words &words) {
        if (!std::exchange(has_scaled_, true)) {
            std::fill_n(scaled_.begin(), columns_.size(), perf_set_count{});
        }
        for (size_t event = 0; event < columns_.size(); event++) {
            const Column &column = columns_[event];
            Times(words[column.enabled], words[column.running], 0)
                .add_to(scaled_[event], words[column.value]);
        }
    }

    perf_set_count count_of(const Column &column, size_t event, uint32_t flags) const {
        const uint64_t value = has_exact_ ? exact_[column.value] : 0;
        const uint64_t time = has_exact_ ? exact_[column.enabled] : 0;
        perf_set_count row{value, value, time, time, PERF_SET_STATE_NOT_COUNTED, flags};
        if (has_scaled_) [[unlikely]] {
            row = scaled_[event];
            Times(time, time, flags).add_to(row, value);
        }
        set_state(row);
        return row;
    }

    std::span<const Column> columns_;
    const meter_settings &shape_;
    bool has_exact_ = false;
    bool has_scaled_ = false;
    Words exact_;
    std::array<perf_set_count, PERFATTACH_METER_MAX_EVENTS> scaled_;
};

} // namespace perfattach
