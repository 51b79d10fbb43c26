// SPDX-License-Identifier: MIT
#include "stream/record_layout.hpp"

#include "kernel/kernel.hpp"

#include <bit>

namespace perfattach {
namespace {

using Decoded = RecordLayout::Decoded;

template <typename Element>
void append(RecordBatch &batch, const Element &element) {
    std::memcpy(batch.data(batch.allocate(sizeof element)), &element, sizeof element);
}

// Reads the length of an array, and checks that it fits the record and the batch.
Decoded take_length(const uint64_t *&word, const uint64_t *end, size_t words_each,
                    const RecordBatch &batch, uint64_t &length) {
    if (word == end || *word > static_cast<size_t>(end - word - 1) / words_each) {
        return Decoded::malformed;
    }
    length = *word++;
    return length * words_each * sizeof *word > batch.data_left() ? Decoded::no_room
                                                                  : Decoded::whole;
}

// The kernel puts a marker before the addresses of each mode. A guest's are of no use here.
Decoded copy_chain(const uint64_t *&word, const uint64_t *end, RecordBatch &batch) {
    uint64_t length = 0;
    if (const Decoded result = take_length(word, end, 1, batch, length); result != Decoded::whole) {
        return result;
    }
    perfattach_record &record = batch.next();
    record.chain_offset = batch.allocate(0);
    uint64_t mode = 0;
    for (const uint64_t entry : std::span(word, length)) {
        if (entry >= static_cast<uint64_t>(PERF_CONTEXT_MAX)) {
            mode = entry;
        } else if (mode == static_cast<uint64_t>(PERF_CONTEXT_KERNEL) ||
                   mode == static_cast<uint64_t>(PERF_CONTEXT_USER)) {
            append(batch, entry);
            record.chain_length++;
            record.kernel_frames += mode == static_cast<uint64_t>(PERF_CONTEXT_KERNEL) ? 1 : 0;
        }
    }
    word += length;
    return Decoded::whole;
}

Decoded copy_branches(const uint64_t *&word, const uint64_t *end, RecordBatch &batch) {
    constexpr size_t words_each = sizeof(perf_branch_entry) / sizeof *word;
    static_assert(sizeof(perfattach_branch) == sizeof(perf_branch_entry));
    uint64_t length = 0;
    if (const Decoded result = take_length(word, end, words_each, batch, length);
        result != Decoded::whole) {
        return result;
    }
    perfattach_record &record = batch.next();
    record.branches_offset = batch.allocate(0);
    record.branches_length = length;
    record.fields |= length > 0 ? PERFATTACH_FIELD_BRANCHES : 0;
    for (uint64_t i = 0; i < length; i++, word += words_each) {
        perf_branch_entry entry{};
        std::memcpy(&entry, word, sizeof entry);
        append(batch, perfattach_branch{
                          entry.from, entry.to, static_cast<uint32_t>(entry.cycles),
                          (entry.mispred ? uint32_t{PERFATTACH_BRANCH_MISPREDICTED} : 0) |
                              (entry.predicted ? uint32_t{PERFATTACH_BRANCH_PREDICTED} : 0)});
    }
    return Decoded::whole;
}

} // namespace

RecordLayout::RecordLayout(const perf_event_attr &attr, uint32_t event, uint32_t wanted)
    : sample_type_(attr.sample_type), read_format_(attr.read_format),
      fixed_words_(1 + std::popcount(sample_type_ &
                                     (PERF_SAMPLE_IDENTIFIER | PERF_SAMPLE_IP | PERF_SAMPLE_TID |
                                      PERF_SAMPLE_TIME | PERF_SAMPLE_ADDR | PERF_SAMPLE_PERIOD))) {
    const auto field_if = [&](uint64_t bit, uint32_t field) { return has(bit) ? field : 0; };
    blank_.event = event;
    blank_.fields = PERFATTACH_FIELD_CPU | (wanted & PERFATTACH_FIELD_PERIOD) |
                    field_if(PERF_SAMPLE_PERIOD, PERFATTACH_FIELD_PERIOD) |
                    field_if(PERF_SAMPLE_TIME, PERFATTACH_FIELD_TIME) |
                    field_if(PERF_SAMPLE_TID, PERFATTACH_FIELD_TASK) |
                    field_if(PERF_SAMPLE_IP, PERFATTACH_FIELD_IP) |
                    field_if(PERF_SAMPLE_ADDR, PERFATTACH_FIELD_ADDRESS) |
                    field_if(PERF_SAMPLE_READ, PERFATTACH_FIELD_COUNTS) |
                    field_if(PERF_SAMPLE_CALLCHAIN, PERFATTACH_FIELD_CHAIN) |
                    field_if(PERF_SAMPLE_RAW, PERFATTACH_FIELD_RAW);
    blank_.period = wanted & PERFATTACH_FIELD_PERIOD ? attr.sample_period : 0;
    // A PMU gives 0 for an event that has no address.
    if (has(PERF_SAMPLE_ADDR) && attr.type != PERF_TYPE_SOFTWARE &&
        attr.type != PERF_TYPE_BREAKPOINT) {
        sample_type_ |= address_may_be_absent;
    }
}

size_t RecordLayout::time_word() const {
    return 1 + std::popcount(sample_type_ &
                             (PERF_SAMPLE_IDENTIFIER | PERF_SAMPLE_IP | PERF_SAMPLE_TID));
}

// A lone event has its count before the times, and a group the number of its members.
Decoded RecordLayout::copy_counts(const uint64_t *&word, const uint64_t *end,
                                  RecordBatch &batch) const {
    constexpr size_t header = 3;
    const bool is_group = (read_format_ & PERF_FORMAT_GROUP) != 0;
    const size_t stride = read_format_ & format_lost ? 2 : 1;
    const auto words = static_cast<size_t>(end - word);
    // A CPU that goes offline splits its groups, so there can be fewer counts than members.
    const uint64_t count = is_group && words >= header ? word[0] : 1;
    if (count > members.size() || words < header + (is_group ? count * stride : stride - 1)) {
        return Decoded::malformed;
    }
    if (count * sizeof(perfattach_record_count) > batch.data_left()) {
        return Decoded::no_room;
    }
    batch.next().counts_offset = batch.allocate(0);
    batch.next().counts_length = count;
    for (size_t i = 0; i < count; i++) {
        append(batch, perfattach_record_count{word[is_group ? header + (i * stride) : 0], word[1],
                                              word[2], members[i]});
    }
    word += header + (is_group ? count * stride : stride - 1);
    return Decoded::whole;
}

Decoded RecordLayout::decode_rest(std::span<const uint64_t> words, RecordBatch &batch) const {
    const uint64_t *word = words.data();
    const uint64_t *const end = word + words.size();
    Decoded result = has(PERF_SAMPLE_READ) ? copy_counts(word, end, batch) : Decoded::whole;
    const auto then = [&](uint64_t bit, auto copy) {
        result = result == Decoded::whole && has(bit) ? copy(word, end, batch) : result;
    };
    then(PERF_SAMPLE_CALLCHAIN, copy_chain);
    then(PERF_SAMPLE_RAW, copy_raw);
    then(PERF_SAMPLE_BRANCH_STACK, copy_branches);
    if (result != Decoded::whole) {
        return result;
    }
    if (end - word < std::popcount(sample_type_ & (PERF_SAMPLE_WEIGHT | PERF_SAMPLE_DATA_SRC))) {
        return Decoded::malformed;
    }
    perfattach_record &record = batch.next();
    record.weight = has(PERF_SAMPLE_WEIGHT) ? *word++ : 0;
    const uint64_t source = has(PERF_SAMPLE_DATA_SRC) ? *word : 0;
    record.data_source =
        (source & PERF_MEM_S(OP, NA)) != 0 && (source & PERF_MEM_S(LVL, NA)) != 0 ? 0 : source;
    record.fields |= (record.weight != 0 ? PERFATTACH_FIELD_WEIGHT : 0) |
                     (record.data_source != 0 ? PERFATTACH_FIELD_DATA_SOURCE : 0);
    if (has(address_may_be_absent) && record.address == 0) {
        record.fields &= ~uint32_t{PERFATTACH_FIELD_ADDRESS};
    }
    return Decoded::whole;
}

} // namespace perfattach
