// SPDX-License-Identifier: MIT
#pragma once

#include "base/fd.hpp"
#include "cli/attach/btf_text.hpp"
#include "cli/common/bpf_object.hpp"
#include "cli/common/record_stream.hpp"

#include <list>
#include <optional>

namespace perfattach::cli {

// Reads what a loaded object's programs send to perf buffers and ring buffers.
class Buffers {
public:
    using Receiver = std::function<void(const bpf_map *map, Bytes record)>;

    Buffers(const BpfObject &object, Receiver receive);
    Buffers(const Buffers &) = delete;
    Buffers &operator=(const Buffers &) = delete;

    // Readable when there are records.
    int fd() const { return poller_.get(); }
    // Receives a batch from each kind of buffer.
    void read();
    // Receives all that is left, once the programs are detached.
    void finish();

    // Such as "12 records, 3 lost", or nullopt if the map is not one of these buffers.
    std::optional<std::string> summary(const bpf_map *map) const;

private:
    struct Buffer {
        Buffers *owner;
        const bpf_map *map;
        uint64_t received = 0;
        uint64_t lost = 0;
    };

    void add_ring(const bpf_map *map);
    void watch(int fd);
    void deliver(std::span<const perfattach_record> records);
    bool read_rings();

    Receiver receive_;
    Fd poller_;
    std::list<Buffer> buffers_;
    std::vector<Buffer *> by_event_;
    std::optional<RecordStream> stream_;
    std::unique_ptr<ring_buffer, decltype(&ring_buffer__free)> rings_{nullptr, ring_buffer__free};
    std::vector<std::pair<Buffer *, std::vector<uint8_t>>> from_rings_;
};

} // namespace perfattach::cli
