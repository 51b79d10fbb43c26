// SPDX-License-Identifier: MIT
// The first word of the input is a sample type, and the rest is a record from a perf ring.
#include "stream/sample_records.hpp"

#include "profiler/sources/change_records.hpp"
#include "target.hpp"

#include <cstring>

using namespace perfattach;
using namespace fuzz;

FUZZ(records) {
    if (input.size() < 2 * sizeof(uint64_t)) {
        return;
    }
    std::vector<uint64_t> words(input.size() / sizeof(uint64_t));
    std::memcpy(words.data(), input.data(), words.size() * sizeof(uint64_t));
    const auto record = std::as_bytes(std::span(words).subspan(1));
    const auto is_within = [&](std::span<const std::byte> part) {
        return part.empty() || (part.data() >= record.data() &&
                                part.data() + part.size() <= record.data() + record.size());
    };

    const auto sample = decode_sample(record, {words[0]});
    const auto change = decode_change(record);
    require(!sample || (!change && !decode_loss(record)));
    if (sample) {
        require(sample->pid >= 0 && sample->chain_limit <= max_chain_frames);
        require(is_within(std::as_bytes(sample->kernel)) && is_within(sample->user.stack) &&
                is_within(std::as_bytes(sample->user.chain)));
    }
    if (change) {
        require(change->kind != Change::Kind::map || change->extent.start < change->extent.limit);
        require(change->comm.size() + change->extent.path.size() < record.size());
    }
}
