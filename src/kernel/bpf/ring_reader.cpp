// SPDX-License-Identifier: MIT
#include "kernel/bpf/ring_reader.hpp"

#include "base/error.hpp"

#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>

namespace perfattach {

BpfRingReader::BpfRingReader(int map, size_t bytes, size_t largest_record)
    : position_(map_part(map, 0, getpagesize(), PROT_READ | PROT_WRITE)),
      ring_(map_part(map, getpagesize(), getpagesize() + bytes + std::min(largest_record, bytes),
                     PROT_READ)),
      data_(static_cast<const std::byte *>(ring_.get()) + getpagesize(), bytes) {}

BpfRingReader::Mapping BpfRingReader::map_part(int map, size_t offset, size_t bytes,
                                               int protection) {
    void *start = mmap(nullptr, bytes, protection, MAP_SHARED, map, static_cast<off_t>(offset));
    if (start == MAP_FAILED) {
        throw system_error(errno, "map the BPF ring buffer");
    }
    return {start, Unmap{bytes}};
}

void BpfRingReader::Unmap::operator()(void *start) const {
    munmap(start, bytes);
}

} // namespace perfattach
