// SPDX-License-Identifier: MIT
#pragma once

#include "kernel/perf/event_page.hpp"

#include <linux/perf_event.h>

#include <cstddef>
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

    // A word of the oldest record; its header is word 0.
    uint64_t word(size_t index) const;
    // Returns the oldest record. If it wraps around the buffer's end, it is copied into `spare`.
    std::span<const std::byte> front(std::vector<std::byte> &spare) const;
    void pop();

private:
    size_t front_size() const;

    EventMapping page_;
    std::span<const std::byte> data_;
    uint64_t head_ = 0;
    uint64_t tail_ = 0;
};

} // namespace perfattach
