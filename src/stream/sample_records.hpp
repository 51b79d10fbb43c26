// SPDX-License-Identifier: MIT
#pragma once

#include "stream/raw_sample.hpp"

#include <linux/perf_event.h>

// The records in perf ring buffers: what to request, and how to decode them. A record is aligned to
// 8 bytes and includes its header. Decoders return nullopt if it is too short or of another type.
namespace perfattach {

void ask_for_samples(perf_event_attr &attr, bool kernel_stack, bool user_stack,
                     uint32_t stack_bytes);
// The index of the word that holds a sample's pid and tid. The time follows it.
inline size_t sample_ids_word(uint64_t sample_type) {
    return sample_type & PERF_SAMPLE_IP ? 2 : 1;
}

// What is the same for all samples of a set.
struct SampleLayout {
    uint64_t sample_type = 0;
    size_t most_frames = max_chain_frames; // kernel.perf_event_max_stack
};

struct RingSample : RawSample {
    uint64_t event_id = 0;
    uint64_t period = 0; // 0 unless the record has it
};

// The sample's values are left for the caller to set.
std::optional<RingSample> decode_sample(std::span<const std::byte> record, SampleLayout layout);

// The number of records that the kernel had no room for.
std::optional<uint64_t> decode_loss(std::span<const std::byte> record);

} // namespace perfattach
