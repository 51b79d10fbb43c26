// SPDX-License-Identifier: MIT
#pragma once

#include "set/counters.hpp"
#include "set/totals.hpp"

#include <atomic>

namespace perfattach {

// A thread's read of its own group's totals, without the set's lock and Totals. Those would more
// than treble the instructions that a read adds. Only that thread uses this, except for withdraw().
class OwnRead {
public:
    explicit OwnRead(size_t events) : size_(events), rows_(events), reading_(events) {}

    // The counters must stay open for as long as the set. The rows are those of an exact read.
    void prepare(const Counters &counters, const Totals &totals,
                 std::span<const perf_set_count> blanks) {
        counters_ = &counters;
        enabled_offset_ = totals.offset(Totals::enabled_column);
        running_offset_ = totals.offset(Totals::running_column);
        for (size_t slot = 0; slot < rows_.size(); slot++) {
            perf_set_count blank = blanks[slot];
            blank.state = PERF_SET_STATE_EXACT;
            rows_[slot].offset = totals.offset(Totals::first_value + slot);
            std::memcpy(&rows_[slot].tail, tail_of(&blank), sizeof(Row::tail));
        }
        is_prepared_.store(true, std::memory_order_relaxed);
    }
    void withdraw() { is_prepared_.store(false, std::memory_order_relaxed); }

    // Returns the number of rows. If that is 0, Set::read() must write them.
    [[gnu::always_inline]] size_t read(std::span<perf_set_count> out) {
        const size_t size = size_;
        if (!is_prepared_.load(std::memory_order_relaxed) || out.size() < size ||
            !counters_->read_whole(reading_)) {
            return 0;
        }
        const uint64_t time = reading_.running() + running_offset_;
        if (time != reading_.enabled() + enabled_offset_ || static_cast<int64_t>(time) <= 0)
            [[unlikely]] {
            withdraw();
            return 0;
        }
        const uint64_t *value = &reading_.value(0);
        perf_set_count *to = out.data();
        for (const Row &row : rows_) {
            const uint64_t count = *value++ + row.offset;
            // Someone has reset the event through its descriptor. Totals do not decrease then.
            if (static_cast<int64_t>(count) < 0) [[unlikely]] {
                withdraw();
                return 0;
            }
            to->value = to->raw = count;
            to->enabled_ns = to->running_ns = time;
            std::memcpy(tail_of(to++), &row.tail, sizeof row.tail);
        }
        return size;
    }

private:
    struct Row {
        uint64_t offset; // turns the kernel's count into that since the reset
        // The rest of a count, from `state` on, which one instruction copies.
        std::array<std::byte, sizeof(perf_set_count) - offsetof(perf_set_count, state)> tail;
    };

    static std::byte *tail_of(perf_set_count *count) {
        return reinterpret_cast<std::byte *>(count) + offsetof(perf_set_count, state);
    }

    std::atomic<bool> is_prepared_ = false;
    const Counters *counters_ = nullptr;
    uint64_t enabled_offset_ = 0;
    uint64_t running_offset_ = 0;
    size_t size_;
    std::vector<Row> rows_;
    Reading reading_;
};

} // namespace perfattach
