// SPDX-License-Identifier: MIT
#pragma once

#include "base/out_array.hpp"
#include "meter/columns.hpp"
#include "meter/counter_table.hpp"
#include "set/totals.hpp"

#include <perfattach/meter.h>

namespace perfattach {

// A list of sums of CounterTable rows, each over some CPUs. Rows without multiplexing need no
// scaling, so they are added word by word, and stay words until counts are asked for. Those are
// four times as large, and a read of many cgroups is bound by memory.
class Sums {
public:
    // Makes room for that many sums, and leaves the present ones.
    void reserve(const RowFormat &format, size_t sums) {
        heads_.resize(std::max(heads_.size(), sums));
        words_.resize(std::max(words_.size(), sums * format.words));
        scaled_.resize(
            std::max(scaled_.size(), format.has_timers ? sums * format.events.size() : 0));
    }
    // Makes them that many zeros.
    void reset(const std::shared_ptr<const RowFormat> &format, size_t sums) {
        format_ = format;
        size_ = sums;
        std::fill_n(heads_.begin(), sums, Head{});
        std::fill_n(words_.begin(), sums * format->words, 0);
    }

    void set_cpu(size_t sum, int cpu) { heads_[sum].cpu = cpu; }
    void flag(size_t sum, uint32_t flags) { heads_[sum].flags |= flags; }
    void add(size_t sum, const Words &row) {
        if (format_->has_timers && was_multiplexed(row)) [[unlikely]] {
            add_scaled(sum, row);
            return;
        }
        const size_t width = format_->words;
        uint64_t *words = &words_[sum * width];
        for (size_t word = 0; word < width; word++) {
            words[word] += row[word];
        }
    }

    size_t counts() const { return size_ != 0 ? size_ * format_->events.size() : 0; }
    // Appends a count for each sum and event.
    void write(OutArray<perf_set_count> &out) const {
        for (size_t sum = 0; sum < size_; sum++) {
            out.append_filled<PERFATTACH_METER_MAX_EVENTS>(
                format_->events.size(), [&](perf_set_count *counts) { write(sum, counts); });
        }
    }

private:
    struct Head {
        int32_t cpu = -1;
        uint32_t flags = 0;
        bool has_scaled = false;
    };

    bool was_multiplexed(const Words &row) const {
        return std::ranges::any_of(format_->events, [&](const RowFormat::Event &event) {
            return row[event.running] != row[event.enabled];
        });
    }

    void add_scaled(size_t sum, const Words &row) {
        perf_set_count *count = &scaled_[sum * format_->events.size()];
        if (!std::exchange(heads_[sum].has_scaled, true)) {
            std::fill_n(count, format_->events.size(), perf_set_count{});
        }
        for (const RowFormat::Event &event : format_->events) {
            Times(row[event.enabled], row[event.running], 0).add_to(*count++, row[event.value]);
        }
    }

    [[gnu::always_inline]] void write(size_t sum, perf_set_count *counts) const;

    std::shared_ptr<const RowFormat> format_;
    size_t size_ = 0;
    std::vector<Head> heads_;
    std::vector<uint64_t> words_;        // by sum
    std::vector<perf_set_count> scaled_; // by sum and event: the rows that were multiplexed
};

inline void Sums::write(size_t sum, perf_set_count *counts) const {
    const Head head = heads_[sum];
    const uint64_t *words = &words_[sum * format_->words];
    uint32_t index = 0;
    for (const RowFormat::Event &event : format_->events) {
        const uint64_t value = words[event.value];
        const uint64_t time = words[event.enabled];
        const uint32_t state =
            (value | time) != 0 ? PERF_SET_STATE_EXACT : PERF_SET_STATE_NOT_COUNTED;
        perf_set_count &count = counts[index];
        count = {value, value, time, time, state, head.flags | event.flags, index, head.cpu};
        if (!event.is_supported) [[unlikely]] {
            count = {0, 0, 0, 0, PERF_SET_STATE_UNSUPPORTED, event.flags, index, head.cpu};
        } else if (head.has_scaled) [[unlikely]] {
            count = scaled_[(sum * format_->events.size()) + index];
            Times(time, time, head.flags | event.flags).add_to(count, value);
            set_state(count);
            count.event = index;
            count.cpu = head.cpu;
        }
        index++;
    }
}

} // namespace perfattach
