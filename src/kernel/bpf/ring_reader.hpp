// SPDX-License-Identifier: MIT
#pragma once

#include <linux/bpf.h>

#include <atomic>
#include <cstddef>
#include <memory>
#include <span>

namespace perfattach {

// The reading side of a BPF_MAP_TYPE_RINGBUF. The kernel repeats the ring after its end, so that a
// record never wraps. libbpf maps all of that repeat, which doubles the ring's resident memory.
class BpfRingReader {
public:
    BpfRingReader(int map, size_t bytes, size_t largest_record);

    size_t memory() const { return ring_.get_deleter().bytes; }

    // Passes on the records that are complete, up to the last that had been begun at the call.
    void drain(const auto &consume) {
        const std::atomic_ref consumed(*static_cast<unsigned long *>(position_.get()));
        const unsigned long end =
            __atomic_load_n(static_cast<unsigned long *>(ring_.get()), __ATOMIC_ACQUIRE);
        for (unsigned long at = consumed.load(std::memory_order_relaxed); at != end;) {
            const std::byte *record = data_.data() + (at & (data_.size() - 1));
            const uint32_t header =
                __atomic_load_n(reinterpret_cast<const uint32_t *>(record), __ATOMIC_ACQUIRE);
            if ((header & BPF_RINGBUF_BUSY_BIT) != 0) {
                return;
            }
            const size_t size = header & ~uint32_t{BPF_RINGBUF_DISCARD_BIT};
            if (size == header) {
                consume(std::span(record + BPF_RINGBUF_HDR_SZ, size));
            }
            at += (BPF_RINGBUF_HDR_SZ + size + 7) / 8 * 8;
            consumed.store(at, std::memory_order_release);
        }
    }

private:
    struct Unmap {
        void operator()(void *start) const;
        size_t bytes;
    };
    using Mapping = std::unique_ptr<void, Unmap>;

    static Mapping map_part(int map, size_t offset, size_t bytes, int protection);

    Mapping position_; // the reader's
    Mapping ring_;     // a page with the writers' position, and then the records
    std::span<const std::byte> data_;
};

} // namespace perfattach
