// SPDX-License-Identifier: MIT
#include "cli/common/record_stream.hpp"

namespace perfattach::cli {
namespace {

perfattach_stream *open_stream(const std::string &events, perf_set_opts set_opts,
                               perfattach_stream_opts opts) {
    set_opts.size = sizeof set_opts;
    opts.size = sizeof opts;
    perfattach_stream *stream = nullptr;
    call(perfattach_stream_open, events.c_str(), &set_opts, &opts, &stream);
    return stream;
}

perf_set *set_of(perfattach_stream *stream) {
    perf_set *set = nullptr;
    call(perfattach_stream_get_set, stream, &set);
    return set;
}

} // namespace

RecordStream::RecordStream(const std::string &events, perf_set_opts set_opts,
                           perfattach_stream_opts opts)
    : stream_(open_stream(events, set_opts, opts), perfattach_stream_close),
      set_(set_of(stream_.get())), records_(2048), data_(size_t{2} * PERFATTACH_STREAM_MAX_DATA) {}

perfattach_stream_info RecordStream::info() const {
    perfattach_stream_info result{};
    call(perfattach_stream_get_info, stream_.get(), &result, sizeof result);
    return result;
}

bool RecordStream::read(const Visitor &visit, int timeout_ms) {
    // The last byte stays free, as an empty payload may start after all the others.
    const size_t count =
        call(perfattach_stream_read, stream_.get(), records_.data(), records_.size(),
             sizeof(perfattach_record), data_.data(), data_.size() - 1, timeout_ms);
    if (count > 0) {
        visit(std::span(records_).first(count));
    }
    return count > 0;
}

void RecordStream::finish(const Visitor &visit) {
    call(perfattach_stream_stop, stream_.get());
    for (bool is_over = false; !is_over;) {
        read(
            [&](std::span<const perfattach_record> records) {
                is_over = records.back().kind == PERFATTACH_RECORD_STOPPED;
                visit(records.first(records.size() - (is_over ? 1 : 0)));
            },
            -1);
    }
}

std::vector<perfattach_payload_field> RecordStream::payload_fields(uint32_t event) const {
    constexpr size_t most_fields = 1024;
    std::vector<perfattach_payload_field> fields(most_fields);
    fields.resize(call(perfattach_stream_get_payload_fields, stream_.get(), event, fields.data(),
                       fields.size(), sizeof fields[0]));
    return fields;
}

perfattach_value RecordStream::decode(const perfattach_record &record, const char *field) const {
    perfattach_value value{};
    call(perfattach_stream_decode, stream_.get(), record.event, field, payload(record).data(),
         record.raw_size, &value, sizeof value);
    return value;
}

} // namespace perfattach::cli
