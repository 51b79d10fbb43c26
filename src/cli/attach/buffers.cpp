// SPDX-License-Identifier: MIT
#include "cli/attach/buffers.hpp"

#include "cli/common/text.hpp"

#include <fmt/format.h>
#include <sys/epoll.h>

#include <set>

namespace perfattach::cli {
namespace {

constexpr size_t ring_batch = 4096;

// A perf event array can also give counters to a program, and must then not get a buffer's event,
// which would read as 0. Such an array is the last map that is loaded before the helper's call.
std::set<int> maps_of_counters(const BpfObject &object) {
    std::set<int> fds;
    for (const bpf_program *program : object.programs()) {
        int last_map = -1;
        for (const bpf_insn &instruction :
             std::span(bpf_program__insns(program), bpf_program__insn_cnt(program))) {
            if (instruction.code == (BPF_LD | BPF_IMM | BPF_DW) &&
                instruction.src_reg == BPF_PSEUDO_MAP_FD) {
                last_map = instruction.imm;
            } else if (instruction.code == (BPF_JMP | BPF_CALL) && instruction.src_reg == 0 &&
                       (instruction.imm == BPF_FUNC_perf_event_read ||
                        instruction.imm == BPF_FUNC_perf_event_read_value)) {
                fds.insert(last_map);
            }
        }
    }
    return fds;
}

} // namespace

Buffers::Buffers(const BpfObject &object, Receiver receive)
    : receive_(std::move(receive)), poller_(epoll_create1(EPOLL_CLOEXEC)) {
    const std::set<int> counters = maps_of_counters(object);
    const bpf_map *map = nullptr;
    bpf_object__for_each_map(map, object.get()) {
        const bpf_map_type type =
            bpf_map__autocreate(map) ? bpf_map__type(map) : BPF_MAP_TYPE_UNSPEC;
        if (type == BPF_MAP_TYPE_RINGBUF) {
            add_ring(map);
        } else if (type == BPF_MAP_TYPE_PERF_EVENT_ARRAY && !counters.contains(bpf_map__fd(map))) {
            by_event_.push_back(&buffers_.emplace_back(Buffer{this, map}));
        }
    }
    if (rings_) {
        watch(ring_buffer__epoll_fd(rings_.get()));
    }
    if (by_event_.empty()) {
        return;
    }
    // Stacks are named when their records are read, which should be while the process still runs.
    stream_.emplace(join(std::vector<std::string>(by_event_.size(), "bpf-output"), ","),
                    perf_set_opts{},
                    perfattach_stream_opts{.fields = PERFATTACH_FIELD_RAW, .delay_ms = 15});
    for (uint32_t event = 0; event < by_event_.size(); event++) {
        stream_->set().fill_map(event, bpf_map__fd(by_event_[event]->map));
    }
    watch(stream_->info().fd);
    stream_->start();
}

// The callback only copies, as nothing may be thrown through libbpf. An error from it ends the
// batch.
void Buffers::add_ring(const bpf_map *map) {
    const ring_buffer_sample_fn keep = [](void *context, void *data, size_t size) noexcept {
        auto *buffer = static_cast<Buffer *>(context);
        const auto *bytes = static_cast<const uint8_t *>(data);
        buffer->owner->from_rings_.emplace_back(buffer, std::vector(bytes, bytes + size));
        return buffer->owner->from_rings_.size() < ring_batch ? 0 : -EAGAIN;
    };
    Buffer *buffer = &buffers_.emplace_back(Buffer{this, map});
    const bool is_added =
        rings_ ? ring_buffer__add(rings_.get(), bpf_map__fd(map), keep, buffer) == 0
               : (rings_.reset(ring_buffer__new(bpf_map__fd(map), keep, buffer, nullptr)),
                  rings_ != nullptr);
    if (!is_added) {
        fail_with_errno("cannot read the ring buffer " + in_quotes(bpf_map__name(map)));
    }
}

void Buffers::watch(int fd) {
    epoll_event wanted{.events = EPOLLIN};
    if (epoll_ctl(poller_.get(), EPOLL_CTL_ADD, fd, &wanted) != 0) {
        fail_with_errno("cannot wait for records");
    }
}

void Buffers::deliver(std::span<const perfattach_record> records) {
    for (const perfattach_record &record : records) {
        Buffer *buffer = record.event < by_event_.size() ? by_event_[record.event] : nullptr;
        if (record.kind == PERFATTACH_RECORD_SAMPLE && buffer) {
            buffer->received++;
            receive_(buffer->map, stream_->payload(record));
        } else if (record.kind == PERFATTACH_RECORD_LOST && buffer) {
            buffer->lost += record.lost;
        } else if (record.kind == PERFATTACH_RECORD_GAP) {
            tell(fmt::format("some records of CPU {} may be missing", record.cpu));
        }
    }
}

// Returns true if there may be more.
bool Buffers::read_rings() {
    if (rings_) {
        ring_buffer__consume(rings_.get());
    }
    const auto records = std::exchange(from_rings_, {});
    for (const auto &[buffer, bytes] : records) {
        buffer->received++;
        receive_(buffer->map, bytes);
    }
    return records.size() >= ring_batch;
}

void Buffers::read() {
    read_rings();
    if (stream_) {
        stream_->read([&](auto records) { deliver(records); });
    }
}

void Buffers::finish() {
    while (read_rings()) {
    }
    if (!stream_) {
        return;
    }
    stream_->finish([&](auto records) { deliver(records); });
    if (const uint64_t lost = stream_->info().lost) {
        tell(count_of(lost, "record was", "records were") + " lost, as a perf buffer was full");
    }
}

std::optional<std::string> Buffers::summary(const bpf_map *map) const {
    const auto buffer = std::ranges::find(buffers_, map, &Buffer::map);
    if (buffer == buffers_.end()) {
        return std::nullopt;
    }
    return count_of(buffer->received, "record", "records") +
           (buffer->lost > 0 ? fmt::format(", {} lost", with_commas(buffer->lost)) : "");
}

} // namespace perfattach::cli
