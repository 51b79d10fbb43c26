// SPDX-License-Identifier: MIT
#pragma once

#include "process/change.hpp"
#include "profiler/sample.hpp"

#include <linux/perf_event.h>

// The records in perf ring buffers: what to ask for, and how to read them. A record is aligned to
// 8 bytes and includes its header. One that is too short, or of another type, gives nothing.
namespace perfattach {

void ask_for_samples(perf_event_attr &attr, bool kernel_stack, bool user_stack,
                     uint32_t stack_bytes);
// Where a sample's time is.
inline constexpr size_t sample_time_word = 2;
// The period is left 0 unless the sample has it.
std::optional<Sample> decode_sample(std::span<const std::byte> record, uint64_t sample_type);

// The number of records that the kernel had no room for.
std::optional<uint64_t> decode_loss(std::span<const std::byte> record);

void ask_for_changes(perf_event_attr &attr);
std::optional<Change> decode_change(std::span<const std::byte> record);

} // namespace perfattach
