// SPDX-License-Identifier: MIT
#include "stream/sample_records.hpp"

#include "stream/record_reader.hpp"

#include <algorithm>
#include <bit>

namespace perfattach {
namespace {

// The frames between a context marker and the next.
std::span<const uint64_t> part_of_chain(std::span<const uint64_t> chain, uint64_t marker) {
    auto first = std::ranges::find(chain, marker);
    if (first == chain.end()) {
        return {};
    }
    first++;
    const auto is_marker = [](uint64_t entry) {
        return entry >= static_cast<uint64_t>(PERF_CONTEXT_MAX);
    };
    return {first, std::find_if(first, chain.end(), is_marker)};
}

void read_user_state(RecordReader &reader, RawSample &sample) {
    const auto abi = reader.next<uint64_t>();
    const auto registers =
        reader.words(abi == PERF_SAMPLE_REGS_ABI_NONE ? 0 : std::popcount(Registers::perf_mask()));
    const auto room = reader.bytes(reader.next<uint64_t>());
    const uint64_t copied = room.empty() ? 0 : reader.next<uint64_t>();
    if (abi == PERF_SAMPLE_REGS_ABI_64 && !reader.overran()) {
        sample.user.registers = Registers::from_perf(registers);
        sample.user.stack = room.first(std::min<uint64_t>(copied, room.size()));
        sample.user.is_copy_full = copied >= room.size();
    }
}

} // namespace

void ask_for_samples(perf_event_attr &attr, bool kernel_stack, bool user_stack,
                     uint32_t stack_bytes) {
    use_monotonic_clock(attr);
    attr.sample_type = PERF_SAMPLE_TID | PERF_SAMPLE_TIME | PERF_SAMPLE_ID | PERF_SAMPLE_CALLCHAIN |
                       (attr.precise_ip != 0 ? PERF_SAMPLE_IP : 0);
    // With a fixed period, PERF_SAMPLE_PERIOD makes a software event sample every occurrence.
    if (attr.freq) {
        attr.sample_type |= PERF_SAMPLE_PERIOD;
    }
    attr.exclude_callchain_kernel = !kernel_stack || attr.exclude_kernel;
    attr.exclude_callchain_user = !user_stack;
    if (stack_bytes != 0) {
        attr.sample_type |= PERF_SAMPLE_REGS_USER | PERF_SAMPLE_STACK_USER;
        attr.sample_regs_user = Registers::perf_mask();
        attr.sample_stack_user = stack_bytes;
    }
}

std::optional<RingSample> decode_sample(std::span<const std::byte> record, SampleLayout layout) {
    const uint64_t sample_type = layout.sample_type;
    RecordReader reader(record);
    if (reader.next<perf_event_header>().type != PERF_RECORD_SAMPLE) {
        return std::nullopt;
    }
    RingSample sample;
    if (sample_type & PERF_SAMPLE_IP) {
        sample.precise_address = reader.next<uint64_t>();
    }
    // The ids of a reaped task are -1.
    sample.pid = std::max(reader.next<pid_t>(), 0);
    sample.tid = std::max(reader.next<pid_t>(), 0);
    sample.time = reader.next<uint64_t>();
    sample.event_id = sample_type & PERF_SAMPLE_ID ? reader.next<uint64_t>() : 0;
    sample.period = sample_type & PERF_SAMPLE_PERIOD ? reader.next<uint64_t>() : 0;
    const auto chain = reader.words(reader.next<uint64_t>());
    sample.kernel = part_of_chain(chain, PERF_CONTEXT_KERNEL);
    sample.user.chain = part_of_chain(chain, PERF_CONTEXT_USER);
    // The two walks share one limit.
    sample.chain_limit = layout.most_frames - std::min(sample.kernel.size(), layout.most_frames);
    if (sample_type & PERF_SAMPLE_STACK_USER) {
        read_user_state(reader, sample);
    }
    // A cgroup that the perf_event controller has not reached yet is reported as the root, id 1.
    const uint64_t cgroup = sample_type & PERF_SAMPLE_CGROUP ? reader.next<uint64_t>() : 0;
    sample.cgroup_id = cgroup > 1 ? std::optional(cgroup) : std::nullopt;
    return reader.overran() ? std::nullopt : std::optional(sample);
}

std::optional<uint64_t> decode_loss(std::span<const std::byte> record) {
    RecordReader reader(record);
    const uint32_t type = reader.next<perf_event_header>().type;
    if (type != PERF_RECORD_LOST && type != PERF_RECORD_LOST_SAMPLES) {
        return std::nullopt;
    }
    reader.bytes(type == PERF_RECORD_LOST ? sizeof(uint64_t) : 0); // the event's id
    return reader.next<uint64_t>();
}

} // namespace perfattach
