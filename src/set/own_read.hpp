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
    explicit OwnRead(size_t events) : rows_(events), reading_(events) {}

    // The counters must stay open for as long as the set. The rows are those of an exact read.
    void prepare(const Counters &counters, const Totals &totals,
                 std::span<const perf_set_count> blanks) {
        counters_ = &counters;
        enabled_offset_ = totals.offset(Totals::enabled_column);
        running_offset_ = totals.offset(Totals::running_column);
        for (size_t slot = 0; slot < rows_.size(); slot++) {
            rows_[slot] = blanks[slot];
            rows_[slot].raw = totals.offset(Totals::first_value + slot);
            rows_[slot].state = PERF_SET_STATE_EXACT;
        }
        is_prepared_.store(true, std::memory_order_relaxed);
    }
    void withdraw() { is_prepared_.store(false, std::memory_order_relaxed); }

    // Returns the number of rows. If that is 0, Set::read() must write them.
    [[gnu::always_inline]] size_t read(std::span<perf_set_count> out) {
        const size_t size = rows_.size();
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
        for (const perf_set_count &row : rows_) {
            const uint64_t count = *value++ + row.raw;
            // Someone has reset the event through its descriptor. Totals do not decrease then.
            if (static_cast<int64_t>(count) < 0) [[unlikely]] {
                withdraw();
                return 0;
            }
            *to++ = {count, count, time, time, row.state, row.flags, row.event, row.cpu};
        }
        return size;
    }

private:
    std::atomic<bool> is_prepared_ = false;
    const Counters *counters_ = nullptr;
    // An offset turns the kernel's count into that since the reset. A row has its own in `raw`.
    uint64_t enabled_offset_ = 0;
    uint64_t running_offset_ = 0;
    std::vector<perf_set_count> rows_;
    Reading reading_;
};

} // namespace perfattach
