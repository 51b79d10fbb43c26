// SPDX-License-Identifier: MIT
#pragma once

#include "set/counters.hpp"
#include "set/totals.hpp"

#include <atomic>

namespace perfattach {

// A thread's read of its own group's totals, without the set's lock and Totals. Those would more
// than treble the instructions that a read adds. Other threads may call withdraw(), restart() and
// read(). All but read() need the lock.
class OwnRead {
public:
    OwnRead(const ThreadMark &thread, size_t events)
        : thread_(thread), rows_(events), reading_(events) {}

    // The counters must stay open for as long as the set. The rows are those of an exact read.
    void prepare(const Counters &counters, const Totals &totals,
                 std::span<const perf_set_count> blanks) {
        const std::span<const EventPage> pages = counters.pages();
        counters_ = &counters;
        const bool has_registers = !pages.empty() && allows_user_reads((*pages[0]).capabilities);
        leader_ = has_registers ? &*pages[0] : nullptr;
        enabled_offset_ = totals.offset(Totals::enabled_column);
        running_offset_ = totals.offset(Totals::running_column);
        for (size_t slot = 0; slot < rows_.size(); slot++) {
            perf_set_count blank = blanks[slot];
            totals.add_to(blank, slot, since_reset);
            blank.state = PERF_SET_STATE_EXACT;
            rows_[slot] = {has_registers ? &*pages[slot] : nullptr,
                           has_registers ? unused_bits(*pages[slot]) : 0,
                           totals.offset(Totals::first_value + slot),
                           static_cast<int64_t>(blank.raw)};
            std::memcpy(&rows_[slot].tail, tail_of(&blank), sizeof(Row::tail));
        }
        has_counts_ = true;
        needed_.store(rows_.size(), std::memory_order_relaxed);
    }
    void withdraw() { needed_.store(0, std::memory_order_relaxed); }
    // The totals have been reset, and what read() has returned no longer bounds them.
    void restart() {
        withdraw();
        has_counts_ = false;
    }

    // Keeps the totals from falling below what read() has returned.
    void pass_on(Totals &totals) {
        if (!has_counts_) {
            return;
        }
        for (size_t slot = 0; slot < rows_.size(); slot++) {
            reading_.value(slot) = rows_[slot].last - rows_[slot].offset;
        }
        reading_.enabled() = reading_.running() = 0;
        totals.advance(reading_.counts());
    }

    // Returns the number of rows. If that is 0, Set::read() must write them.
    [[gnu::always_inline]] size_t read(std::span<perf_set_count> out) {
        if (!thread_.matches()) {
            return 0;
        }
        const size_t size = needed_.load(std::memory_order_relaxed);
        if (size - 1 >= out.size()) {
            return 0;
        }
        const auto from_register = [](const Row &row, uint64_t &value)
                                       __attribute__((always_inline)) {
                                           return read_count(*row.page, row.unused_bits, value);
                                       };
        const auto from_registers = [&](uint64_t enabled,
                                        uint64_t running) __attribute__((always_inline)) {
            return write(out.data(), enabled, running, from_register);
        };
        if (leader_ && with_group_times(*leader_, from_registers)) {
            return size;
        }
        const auto from_reading = [next = &reading_.value(0)](const Row &,
                                                              uint64_t &value) mutable {
            value = *next++;
            return true;
        };
        if (counters_->read_whole(reading_) &&
            write(out.data(), reading_.enabled(), reading_.running(), from_reading)) [[likely]] {
            return size;
        }
        withdraw();
        return 0;
    }

private:
    struct Row {
        const volatile perf_event_mmap_page *page;
        uint64_t unused_bits;
        uint64_t offset; // turns the kernel's count into that since the reset
        int64_t last;
        // The rest of a count, from `state` on, which one instruction copies.
        std::array<std::byte, sizeof(perf_set_count) - offsetof(perf_set_count, state)> tail;
    };

    // Returns false unless the counts are exact.
    [[gnu::always_inline]] bool write(perf_set_count *to, uint64_t enabled, uint64_t running,
                                      auto read_value) {
        const uint64_t time = running + running_offset_;
        if (time != enabled + enabled_offset_ || static_cast<int64_t>(time) <= 0) [[unlikely]] {
            return false;
        }
        for (Row &row : rows_) {
            uint64_t value = 0;
            if (!read_value(row, value)) [[unlikely]] {
                return false;
            }
            value += row.offset;
            // The count decreases if someone resets the event through its descriptor.
            if (static_cast<int64_t>(value) < row.last) [[unlikely]] {
                return false;
            }
            row.last = static_cast<int64_t>(value);
            to->value = to->raw = value;
            to->enabled_ns = to->running_ns = time;
            std::memcpy(tail_of(to++), &row.tail, sizeof row.tail);
        }
        return true;
    }

    static std::byte *tail_of(perf_set_count *count) {
        return reinterpret_cast<std::byte *>(count) + offsetof(perf_set_count, state);
    }

    const ThreadMark thread_;
    std::atomic<size_t> needed_ = 0; // the rows that a read writes, or 0 if it is withdrawn
    bool has_counts_ = false;
    const Counters *counters_ = nullptr;
    const volatile perf_event_mmap_page *leader_ = nullptr;
    uint64_t enabled_offset_ = 0;
    uint64_t running_offset_ = 0;
    std::vector<Row> rows_;
    Reading reading_;
};

} // namespace perfattach
