// SPDX-License-Identifier: MIT
#pragma once

#include <perfattach/record.h>

#include <algorithm>
#include <cstddef>
#include <cstring>
#include <span>

namespace perfattach {

// The caller's memory for one read: an array of records, and the data that they refer to.
class RecordBatch {
public:
    // `stride` is at least the size of a record.
    RecordBatch(perfattach_record *first, size_t capacity, size_t stride, std::span<uint8_t> data)
        : first_(reinterpret_cast<std::byte *>(first)), capacity_(capacity), stride_(stride),
          data_(data.first(std::min<size_t>(data.size(), UINT32_MAX) / 8 * 8)) {}

    size_t size() const { return size_; }
    bool is_full() const { return size_ == capacity_; }

    // The place for the next record, which keep() adds. The batch must not be full.
    perfattach_record &next() { return at(size_); }
    void keep() {
        if (stride_ != sizeof(perfattach_record)) [[unlikely]] {
            std::memset(&next() + 1, 0, stride_ - sizeof(perfattach_record));
        }
        size_++;
    }

    // Moves the last record before those with a later time, and flags it if that is not enough.
    // `earlier` is the latest time of the batches before.
    void sort_last(uint64_t earlier) {
        constexpr size_t most_places = 256;
        size_t place = size_ - 1;
        const auto is_too_late = [&] {
            return (place > 0 ? at(place - 1).time_ns : earlier) > at(place).time_ns;
        };
        for (; place > 0 && size_ - place <= most_places && is_too_late() &&
               (at(place - 1).flags & PERFATTACH_RECORD_FLAG_LATE) == 0;
             place--) {
            std::swap(at(place - 1), at(place));
        }
        const bool follows_a_late_one =
            place > 0 && (at(place - 1).flags & PERFATTACH_RECORD_FLAG_LATE) != 0;
        at(place).flags |= is_too_late() || follows_a_late_one ? PERFATTACH_RECORD_FLAG_LATE : 0;
    }

    size_t data_left() const { return data_.size() - used_; }
    // Returns the offset of `bytes` of data, which must be at most data_left().
    uint32_t allocate(size_t bytes) {
        const size_t offset = used_;
        used_ += (bytes + 7) / 8 * 8;
        return offset;
    }
    uint8_t *data(size_t offset) { return data_.data() + offset; }

private:
    perfattach_record &at(size_t index) {
        return *reinterpret_cast<perfattach_record *>(first_ + (index * stride_));
    }

    std::byte *first_;
    size_t capacity_;
    size_t stride_;
    size_t size_ = 0;
    std::span<uint8_t> data_;
    size_t used_ = 0;
};

} // namespace perfattach
