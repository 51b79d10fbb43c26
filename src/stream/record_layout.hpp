// SPDX-License-Identifier: MIT
#pragma once

#include "stream/record_batch.hpp"

#include <linux/perf_event.h>

#include <vector>

namespace perfattach {

// How one event's samples are laid out in a ring, and what becomes of them.
class RecordLayout {
public:
    enum class Decoded : uint8_t { whole, no_room, malformed };

    // `wanted` has the stream's perfattach_field bits.
    RecordLayout(const perf_event_attr &attr, uint32_t event, uint32_t wanted);

    // The indices of the events whose counts a sample has, in the kernel's order.
    std::vector<uint32_t> members;

    uint32_t event() const { return blank_.event; }
    // The index of the word that has a sample's time, if it has one.
    size_t time_word() const;

    // Writes a sample to batch.next(), and its data to the batch. `bytes` are aligned to a word,
    // and start with the header.
    [[gnu::always_inline]] Decoded decode(std::span<const std::byte> bytes, int cpu,
                                          RecordBatch &batch) const {
        const auto *word = reinterpret_cast<const uint64_t *>(bytes.data());
        const uint64_t *const end = word + (bytes.size() / sizeof *word);
        if (end - word < fixed_words_) [[unlikely]] {
            return Decoded::malformed;
        }
        perfattach_record &record = batch.next();
        record = blank_;
        record.cpu = cpu;
        const uint16_t misc = reinterpret_cast<const perf_event_header *>(word)->misc;
        record.flags = ((misc & PERF_RECORD_MISC_CPUMODE_MASK) == PERF_RECORD_MISC_KERNEL
                            ? PERFATTACH_RECORD_FLAG_KERNEL
                            : 0) |
                       (misc & PERF_RECORD_MISC_EXACT_IP ? PERFATTACH_RECORD_FLAG_EXACT_IP : 0);
        word += has(PERF_SAMPLE_IDENTIFIER) ? 2 : 1;
        if (has(PERF_SAMPLE_IP)) {
            record.ip = *word++;
        }
        if (has(PERF_SAMPLE_TID)) {
            // The ids of a reaped task are -1.
            const auto *ids = reinterpret_cast<const int32_t *>(word++);
            record.pid = std::max(ids[0], 0);
            record.tid = std::max(ids[1], 0);
        }
        if (has(PERF_SAMPLE_TIME)) {
            record.time_ns = *word++;
        }
        if (has(PERF_SAMPLE_ADDR)) {
            record.address = *word++;
        }
        if (has(PERF_SAMPLE_PERIOD)) {
            record.period = *word++;
        }
        if (has(rarer_parts)) {
            return decode_rest({word, end}, batch);
        }
        return has(PERF_SAMPLE_RAW) ? copy_raw(word, end, batch) : Decoded::whole;
    }

private:
    // A bit of our own in `sample_type_`.
    static constexpr uint64_t address_may_be_absent = uint64_t{1} << 63;
    static constexpr uint64_t rarer_parts = address_may_be_absent | PERF_SAMPLE_READ |
                                            PERF_SAMPLE_CALLCHAIN | PERF_SAMPLE_BRANCH_STACK |
                                            PERF_SAMPLE_WEIGHT | PERF_SAMPLE_DATA_SRC;

    bool has(uint64_t bits) const { return (sample_type_ & bits) != 0; }

    // A payload follows its 32-bit size, and is padded to end on a word.
    static Decoded copy_raw(const uint64_t *&word, const uint64_t *end, RecordBatch &batch) {
        const size_t size = word < end ? *reinterpret_cast<const uint32_t *>(word) : 0;
        if (word == end || size > ((end - word) * sizeof *word) - sizeof(uint32_t)) [[unlikely]] {
            return Decoded::malformed;
        }
        if (size > batch.data_left()) [[unlikely]] {
            return Decoded::no_room;
        }
        perfattach_record &record = batch.next();
        record.raw_offset = batch.allocate(size);
        record.raw_size = size;
        const auto *from = reinterpret_cast<const uint8_t *>(word) + sizeof(uint32_t);
        uint8_t *to = batch.data(record.raw_offset);
        // Most payloads are short, and copying one as two blocks that overlap saves a call.
        if (constexpr size_t block = 32; size >= block && size <= 2 * block) {
            std::memcpy(to, from, block);
            std::memcpy(to + size - block, from + size - block, block);
        } else {
            std::copy_n(from, size, to);
        }
        word += (size + sizeof(uint32_t) + 7) / 8;
        return Decoded::whole;
    }

    Decoded decode_rest(std::span<const uint64_t> words, RecordBatch &batch) const;
    Decoded copy_counts(const uint64_t *&word, const uint64_t *end, RecordBatch &batch) const;

    uint64_t sample_type_ = 0;
    uint64_t read_format_ = 0;
    ptrdiff_t fixed_words_ = 1;
    perfattach_record blank_{};
};

} // namespace perfattach
