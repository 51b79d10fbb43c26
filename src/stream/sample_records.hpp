// SPDX-License-Identifier: MIT
#pragma once

#include "process/change.hpp"
#include "stream/raw_sample.hpp"

#include <linux/perf_event.h>

// The records in perf ring buffers: what to ask for, and how to read them. A record is aligned to
// 8 bytes and includes its header. One that is too short, or of another type, gives nothing.
namespace perfattach {

void ask_for_samples(perf_event_attr &attr, bool kernel_stack, bool user_stack,
                     uint32_t stack_bytes);
// Where a sample's ids are. Its time follows them.
inline size_t sample_ids_word(uint64_t sample_type) {
    return sample_type & PERF_SAMPLE_IP ? 2 : 1;
}

// What is the same for all samples of a set.
struct SampleLayout {
    uint64_t sample_type = 0;
    size_t most_frames = max_chain_frames; // kernel.perf_event_max_stack
};

struct RingSample : Sample {
    uint64_t event_id = 0;
};

// The period is left 0 unless the sample has it.
std::optional<RingSample> decode_sample(std::span<const std::byte> record, SampleLayout layout);

// The number of records that the kernel had no room for.
std::optional<uint64_t> decode_loss(std::span<const std::byte> record);

void ask_for_changes(perf_event_attr &attr);
std::optional<Change> decode_change(std::span<const std::byte> record);

} // namespace perfattach
