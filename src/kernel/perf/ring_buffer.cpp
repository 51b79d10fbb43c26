// SPDX-License-Identifier: MIT
#include "kernel/perf/ring_buffer.hpp"

#include "base/error.hpp"

#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <bit>
#include <climits>
#include <cstring>

namespace perfattach {

RingBuffer::RingBuffer(int event, size_t bytes)
    : page_(nullptr, UnmapEvent{bytes + getpagesize(), {}}) {
    // Writable, so that the kernel counts lost records and never overwrites. Populated, as reading
    // samples of page faults would otherwise cause more faults.
    void *start = mmap(nullptr, page_.get_deleter().bytes, PROT_READ | PROT_WRITE,
                       MAP_SHARED | MAP_POPULATE, event, 0);
    if (start == MAP_FAILED && errno == EPERM) {
        throw Error(EPERM, PERFATTACH_REASON_LIMIT,
                    "too little locked memory is left for a ring buffer of {} KiB per CPU; raise "
                    "RLIMIT_MEMLOCK (ulimit -l) or kernel.perf_event_mlock_kb",
                    bytes / 1024);
    }
    if (start == MAP_FAILED) {
        throw system_error(errno, "map a ring buffer");
    }
    page_.reset(static_cast<perf_event_mmap_page *>(start));
    data_ = {static_cast<const std::byte *>(start) + getpagesize(), bytes};
}

void RingBuffer::load_head() {
    head_ = __atomic_load_n(&page_->data_head, __ATOMIC_ACQUIRE);
}

bool RingBuffer::may_have_overflowed() const {
    constexpr size_t longest_record = PATH_MAX + 128;
    return data_.size() - (head_ - tail_) < std::min(longest_record, data_.size() / 4);
}

std::span<const std::byte> RingBuffer::unwrapped(std::span<const std::byte> start,
                                                 std::vector<std::byte> &spare) const {
    const size_t bytes = front_size();
    spare.resize(std::max(spare.size(), bytes));
    std::memcpy(spare.data(), start.data(), start.size());
    std::memcpy(&spare[start.size()], data_.data(), bytes - start.size());
    return {spare.data(), bytes};
}

} // namespace perfattach
