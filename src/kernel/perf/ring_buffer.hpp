// SPDX-License-Identifier: MIT
#pragma once

#include "kernel/perf/event_page.hpp"

#include <linux/perf_event.h>

#include <algorithm>
#include <bit>
#include <cstddef>
#include <cstring>
#include <span>
#include <vector>

namespace perfattach {

// The ring buffer into which the kernel writes an event's records. It counts as locked memory, and
// keeps the event open.
class RingBuffer {
public:
    // `bytes` is a power of two, and at least a page. Throws EPERM at the locked-memory limit.
    RingBuffer(int event, size_t bytes);

    // Makes the records written so far visible. Later ones wait for the next call, so that draining
    // a busy buffer ends.
    void load_head();
    bool empty() const { return tail_ == head_; }

    // Whether the buffer was so full at load_head() that a task or mmap record may have been lost.
    // The kernel reports a loss only with its next record, which may never come.
    bool may_have_overflowed() const;

    // Positions count the bytes that have ever been written.
    uint64_t head() const { return head_; }
    uint64_t tail() const { return tail_; }
    size_t size() const { return data_.size(); }

    // A word of the oldest record; its header is word 0. Records are whole words, so none wraps.
    uint64_t word(size_t index) const {
        uint64_t value = 0;
        std::memcpy(&value, &data_[(tail_ + (index * sizeof value)) & (data_.size() - 1)],
                    sizeof value);
        return value;
    }
    // Returns the oldest record. If it wraps around the buffer's end, it is copied into `spare`.
    std::span<const std::byte> front(std::vector<std::byte> &spare) const {
        const std::span<const std::byte> to_the_end = data_.subspan(tail_ & (data_.size() - 1));
        const size_t bytes = front_size();
        return bytes <= to_the_end.size() ? to_the_end.first(bytes) : unwrapped(to_the_end, spare);
    }
    void pop() {
        advance(front_size());
        release();
    }
    // The same in two steps, as a store that the kernel reads is costly. `bytes` is front()'s size.
    void advance(size_t bytes) { tail_ += bytes; }
    void release() { __atomic_store_n(&page_->data_tail, tail_, __ATOMIC_RELEASE); }

private:
    size_t front_size() const {
        const size_t bytes = std::bit_cast<perf_event_header>(word(0)).size;
        return std::min<uint64_t>(std::max(bytes, sizeof(perf_event_header)), head_ - tail_);
    }
    std::span<const std::byte> unwrapped(std::span<const std::byte> start,
                                         std::vector<std::byte> &spare) const;

    EventMapping page_;
    std::span<const std::byte> data_;
    uint64_t head_ = 0;
    uint64_t tail_ = 0;
};

} // namespace perfattach
