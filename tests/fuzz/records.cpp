// SPDX-License-Identifier: MIT
// Records from a perf ring, and the descriptions of their payloads.
#include "stream/sample_records.hpp"

#include "base/text.hpp"
#include "events/usdt.hpp"
#include "profiler/sources/change_records.hpp"
#include "stream/payload.hpp"
#include "stream/record_layout.hpp"
#include "target.hpp"

#include <elf.h>

#include <cstring>

using namespace perfattach;
using namespace fuzz;

// The first word of the input is a sample type, and the rest is a record.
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

// The first word is a sample type. The second has a read format, and the room for data.
FUZZ(stream) {
    if (input.size() < 3 * sizeof(uint64_t)) {
        return;
    }
    std::vector<uint64_t> words(input.size() / sizeof(uint64_t));
    std::memcpy(words.data(), input.data(), words.size() * sizeof(uint64_t));
    RecordLayout layout({.sample_type = words[0], .read_format = words[1]}, 0, UINT32_MAX);
    layout.members = {0, 1, 2};
    std::vector<uint8_t> data(words[1] >> 54);
    perfattach_record record{};
    RecordBatch batch(&record, 1, sizeof record, data);
    if (layout.decode(std::as_bytes(std::span(words).subspan(2)), 0, batch) ==
        RecordLayout::Decoded::whole) {
        const auto fits = [&](uint64_t offset, uint64_t bytes) {
            return offset % 8 == 0 && offset + bytes <= data.size();
        };
        require(
            fits(record.raw_offset, record.raw_size) &&
            fits(record.chain_offset, record.chain_length * sizeof(uint64_t)) &&
            fits(record.counts_offset, record.counts_length * sizeof(perfattach_record_count)) &&
            fits(record.branches_offset, record.branches_length * sizeof(perfattach_branch)));
        require(record.kernel_frames <= record.chain_length && record.pid >= 0);
    }
}

// Form feeds separate a format file, a USDT site's arguments and a payload.
FUZZ(payload) {
    const Halves first = cut(input, '\f');
    const Halves rest = cut(first.after, '\f');
    const std::vector<uint8_t> payload(rest.after.begin(), rest.after.end());
    std::vector<ProbeSite> sites;
    for (const uint16_t machine : {EM_X86_64, EM_AARCH64}) {
        sites.push_back({0, 0,
                         parse_usdt_arguments(rest.before, machine,
                                              [](std::string_view name) { return name.size(); })});
        // A fetch goes into a line of tracefs.
        for (const ProbeArgument &argument : sites.back().arguments) {
            require(argument.fetch.find_first_not_of("\\%+-()0123456789abcdiprsx") ==
                    std::string::npos);
        }
    }
    for (const PayloadFormat &format :
         {PayloadFormat(first.before), PayloadFormat(first.before, sites)}) {
        for (const PayloadFormat::Field &field : format.fields()) {
            const perfattach_value value = format.decode(field.name, payload);
            require(uint64_t{value.offset} + value.size <= payload.size());
            require(value.kind <= PERFATTACH_VALUE_TEXT || value.size % value.element_size == 0);
        }
    }
}
